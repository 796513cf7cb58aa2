/* What a process's ancestors did to its environment. */
#ifndef COLLECT_CHANGED_VARIABLES_H
#define COLLECT_CHANGED_VARIABLES_H

#include "base/map.h"
#include "trace/reader.h"

struct lineage {
    struct map overrides; /* of override_list, by process */
};

/* The run is taken to begin with `first_pid`, whatever the trace holds above it. */
struct lineage lineage_of(const struct trace *trace, long first_pid);
override_list overrides_of(const struct lineage *lineage, const struct traced_process *process);
bool has_shim(const struct traced_process *process);

#endif
