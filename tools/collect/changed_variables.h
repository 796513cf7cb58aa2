/* Finds the variables that each process's ancestors changed after the run began. */
#pragma once

#include "trace/processes.h"

/* The run is taken to begin with `first_pid`, whatever the trace holds before it. Returns a map for
 * overrides_of. */
struct map find_overrides(const struct trace *trace, long first_pid);
override_list overrides_of(const struct map *overrides, const struct traced_process *process);
bool has_shim(const struct traced_process *process);
