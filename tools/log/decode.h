/* Turns the bytes of a log into the text that patterns are matched against. */
#pragma once

#include "base/text.h"

/* Takes UTF-8, or UTF-16 with a byte-order mark. Ends lines in "\n"; drops colours and NULs. */
const char *decode_log(struct bytes log) NONNULL_RESULT;
/* Undoes what logging, chat and mail do to a message: escapes, quoting and typography. */
const char *normalize_log(const char *text) NONNULL_RESULT;
/* Joins the lines of a pasted log that a terminal broke at its width, if there are any. */
const char *unwrap_log(const char *log) NONNULL_RESULT;
