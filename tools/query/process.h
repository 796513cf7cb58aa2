/* How a process and its run ended, and what the process asked for. */
#pragma once

#include "model/snapshot.h"

/* True unless the process or its run is known to have ended well. A worker that passed its error on
 * has not ended well, whatever its status. */
bool may_have_failed(const struct process_group *group);
/* True if the process or its run is known to have failed, and neither to have ended well. */
bool run_failed(const struct process_group *group);
/* True for a rank that was not stopped by its launcher. */
bool is_failing_rank(const struct process_group *group);
/* True if `right` has the first rank of `left`, in the same step and array task. */
bool is_same_rank(const struct process_group *left, const struct process_group *right);

/* The load in which the fault happened. */
static inline const struct request *request_of(const struct process_group *group,
                                               const struct fault *fault)
{
    return group->requests.items[fault->request_index];
}
