/* What a symptom suggests by itself, before it is compared with the run's error. */
#pragma once

#include "diagnose/impact/timeline.h"
#include "model/symptom.h"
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

/* The fault that the process ended on, as far as the order of its loads shows; or NULL. */
const struct fault *find_final_fault(const struct timeline *timeline);
struct impact impact_of_failed_load(const struct timeline *timeline, const struct fault *fault,
                                    const struct fault *final_fault);
/* For a fault that is known not to be why the run failed. */
struct impact impact_if_survived(const struct fault *fault, const struct request *request);
bool concerns_cuda(const struct fault *fault, const struct request *request);

/* IMPACT_MAYBE_FATAL where the package that has the requirement is sure to fail. */
struct impact impact_of_conflict(const struct conflict *conflict);

/* For a message in the output of a traced process. */
struct impact impact_in_output(const struct run_errors *errors, const struct symptom *message);

/* What a pasted or attached log shows as a whole. */
struct log_outcome {
    struct process_group *group; /* what is known of the machine that wrote it */
    symptom_list messages;
    bool may_have_failed;          /* false where a trace shows that the run succeeded */
    const struct failure *failure; /* the error that the log ends with, or NULL */
    bool has_fatal_message;        /* a known message that names a cause is marked as fatal */
    bool ends_in_own_error;        /* `failure` has nothing to do with CUDA or with the messages */
};

struct log_outcome outcome_of_log(const struct snapshot *snapshot);
struct impact impact_in_log(const struct log_outcome *log, const struct symptom *message);
bool is_part_of_error(const struct symptom *message, const struct failure *failure);
