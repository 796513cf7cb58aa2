#ifndef COLLECT_ERROR_OUTPUT_H
#define COLLECT_ERROR_OUTPUT_H

#include "trace/processes.h"

/* The process's error output, and its driver's errors. */
void add_what_was_heard(struct process_group *group, const struct traced_process *process);

#endif
