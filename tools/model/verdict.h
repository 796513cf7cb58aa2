/* The one-word answer of a report, and the error that it quotes. */
#ifndef MODEL_VERDICT_H
#define MODEL_VERDICT_H

#include <stdbool.h>

enum verdict_kind {
    VERDICT_OK, /* it succeeded, still runs or would load, and nothing that matters went unseen */
    VERDICT_DEGRADED,
    VERDICT_FAILED,
    VERDICT_PROGRAM_ERROR, /* it failed, and evidence puts the error in the user's own code */
    VERDICT_UNKNOWN,
};

struct quoted_error {
    const char *text;            /* NULL if no error was heard */
    bool is_related;             /* a finding is about it */
    const char *evidence_of_own; /* what puts it in the user's own code; NULL if nothing does */
    bool is_kernel_fault;
};

struct verdict {
    enum verdict_kind kind;
    const char *reason; /* NULL for VERDICT_OK */
    struct quoted_error error;
};

#endif
