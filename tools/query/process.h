/* How a process and its run ended. */
#ifndef QUERY_PROCESS_H
#define QUERY_PROCESS_H

#include "model/snapshot.h"

/* Neither the process nor its run is known to have ended well. */
bool may_have_failed(const struct process_group *group);
bool run_failed(const struct process_group *group);
/* A rank that was not stopped by its launcher. */
bool is_failing_rank(const struct process_group *group);
/* True if `right` has the first rank of `left`, in the same step and array task. */
bool is_same_rank(const struct process_group *left, const struct process_group *right);

#endif
