/* Copies a traced process's standard error, and the errors in its driver's log, into its group. */
#pragma once

#include "trace/processes.h"

void add_error_output(struct process_group *group, const struct traced_process *process);
