/* What a symptom of a trace or an audit suggests by itself, for each kind of symptom. */
#pragma once

#include "diagnose/impact/timeline.h"
#include "query/run_errors.h"

/* How one process group's run went. */
struct group_outcome {
    struct timeline timeline;
    const struct fault *final_fault;   /* the failed load that it ended on, or NULL */
    const struct process_error *error; /* its error, if that is why the run failed */
};

/* True if the run failed, and no failed load in this group accounts for that. */
bool has_unexplained_failure(const struct group_outcome *outcome);
struct impact impact_by_kind(const struct group_outcome *outcome, const struct symptom *symptom);
