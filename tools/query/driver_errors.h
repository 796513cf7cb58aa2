/* Which of the driver's errors tells why the program failed. Healthy runs log many. */
#ifndef QUERY_DRIVER_ERRORS_H
#define QUERY_DRIVER_ERRORS_H

#include "model/symptom.h"
#include "query/run_errors.h"

struct telling {
    const struct driver_error *error; /* NULL if none does */
    enum error_match link;            /* MATCH_NONE for one that the program survived */
    bool is_disguised;                /* memory ran out, and the program was told something else */
    bool is_fault;                    /* though it was survived: no context means no GPU */
};

/* `heard` is NULL where no error of this group's was heard. */
struct telling decisive_driver_error(const struct process_group *group,
                                     const struct process_error *heard);
/* The last that is not routine, or NULL. */
const struct driver_error *last_unexpected_driver_error(const struct process_group *group);
/* Of cuInit, or of a runtime that found the driver too old; NULL if the log has none. */
const struct driver_error *logged_refusal(const struct process_group *group);
bool has_logged_lack_of_code(const struct process_group *group);

const char *line_with_word(const char *text, const char *word);
const char *line_with_status(const struct failure *failure, long status);

#endif
