/* Finds the programs of a run that the shim could not follow, and the reason for each. */
#pragma once

#include "system/root.h"
#include "trace/processes.h"

/* The ELF file that an exec started, following "#!" lines as the kernel does; or NULL. */
const char *program_executed(struct root *root, const struct traced_process *process);
/* `root` is NULL if the trace is from another host. With `root_pid`, only that process and its
 * descendants are looked at. */
void add_untraced(struct root *root, struct trace *trace, long root_pid, struct snapshot *snapshot);
