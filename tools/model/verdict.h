/* The one-word answer of a report, and the error that it quotes. */
#pragma once

#include "base/list.h"

enum verdict_kind {
    VERDICT_OK, /* it succeeded, still runs or would load, and nothing that matters went unseen */
    VERDICT_DEGRADED,
    VERDICT_FAILED,
    VERDICT_PROGRAM_ERROR, /* it failed, and evidence puts the error in the user's own code */
    VERDICT_UNKNOWN,
};

enum origin_kind { RAISED_UNKNOWN, RAISED_IN_PROGRAM, RAISED_IN_PACKAGE, RAISED_IN_LIBRARY };

/* Where an error was raised. */
struct error_origin {
    enum origin_kind kind;
    const char *package, *file; /* either may be unknown */
    long line;
};

struct quoted_error {
    const char *text;            /* NULL if no error was recorded */
    bool is_related;             /* a finding is about it */
    const char *evidence_of_own; /* what puts it in the user's own code; NULL if nothing does */
    bool is_kernel_fault;
    struct error_origin origin;
};

struct verdict {
    enum verdict_kind kind;
    /* Why, in a few words that rely on the rest of the text report, which they end. */
    const char *reason;
    /* Why, in a sentence that stands alone: it may quote a headline, an error or a blind spot. */
    const char *summary;
    struct quoted_error error;
    const char *end_of_log;       /* the last error line of a log in which nothing was recognised */
    const char *blind_spot;       /* what went unseen and may hide a fault; NULL if nothing did */
    string_list limits;           /* what the report lists as not seen */
    const char *next_step;        /* how to learn more, where no finding says; or NULL */
    bool has_failed_verification; /* a step failed, or there were steps and none ran a kernel */
};
