/* Which failed call in the driver's log shows why the program failed. Healthy runs log many. */
#pragma once

#include "query/run_errors.h"

struct decisive_error {
    const struct driver_error *error; /* NULL if none matters */
    enum error_match match;           /* MATCH_NONE for one that the program survived */
    bool is_disguised;   /* GPU memory ran out, and the program got a different error */
    bool denies_context; /* a fault even if it was survived: without a context there is no GPU */
};

/* `own` is the group's own error, if that is why the run failed; otherwise NULL. */
struct decisive_error decisive_driver_error(const struct process_group *group,
                                            const struct process_error *own);
/* The last error that is neither routine nor a refusal to start; or NULL. */
const struct driver_error *last_unexpected_driver_error(const struct process_group *group);
/* The last failure of cuInit, or of a runtime that found the driver too old; or NULL. */
const struct driver_error *logged_refusal(const struct process_group *group);
/* True if the log names a file that has no code for the GPU. */
bool has_logged_lack_of_code(const struct process_group *group);

/* The first line of the text that has `word` as a whole word; or NULL. */
const char *line_with_word(const char *text, const char *word);
/* The error's main line, if it gives that number as a CUDA status; or NULL. */
const char *line_with_status(const struct failure *failure, long status);
