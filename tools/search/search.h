/* Finds the cause of a failure by running the command again with changes. */
#pragma once

#include "search/run_once.h"

struct search_result {
    const struct snapshot
        *snapshot; /* of the run to report: the one that succeeded, or the first */
    finding_list findings;
    struct search_log *log;
    const struct fix *fix; /* NULL unless it was confirmed */
    const struct process_group *group;
    struct ending ending; /* for us to end with */
};

/* `first` has a fault, and took that many seconds. */
struct search_result search_for_cause(struct runner *runner, struct run first, double seconds,
                                      long most_reruns, bool with_packages);
/* True also if the run was a script that exited with 0, and its last Python died of an exception.
 */
bool has_failed(const struct run *run);
/* True if the run failed, or has a warning. */
bool has_fault(const struct run *run);
/* The error that the report of a failed run quotes; NULL if there is none. */
const char *quoted_error_of(const struct run *run);
