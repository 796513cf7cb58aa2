/* What a known message suggests by itself: by its wording, and by where the program printed it. */
#pragma once

#include "query/run_errors.h"

/* For a message in the output of a traced process. */
struct impact impact_in_output(const struct run_errors *errors, const struct symptom *message);

/* What a pasted or attached log shows as a whole. */
struct log_outcome {
    symptom_list messages;
    bool may_have_failed;          /* false where a trace shows that the run succeeded */
    const struct failure *failure; /* the error that the log ends with, or NULL */
    bool has_fatal_message;        /* a known message that names a cause is marked as fatal */
    bool ends_in_own_error;        /* `failure` has nothing to do with CUDA or with the messages */
};

struct log_outcome outcome_of_log(const struct snapshot *snapshot);
struct impact impact_in_log(const struct log_outcome *log, const struct symptom *message);
bool is_part_of_error(const struct symptom *message, const struct failure *failure);
