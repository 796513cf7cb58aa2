/* Turns the bytes of a log into the text that patterns are matched against. */
#pragma once

#include "base/text.h"

/* Takes UTF-8, or UTF-16 with a byte-order mark. Ends each line in "\n", and drops colours and
 * NULs. */
const char *decode_log(struct bytes log) NONNULL_RESULT;
/* Undoes what logging, chat and mail do to a message: escapes, quoting and typography. */
const char *normalize_log(const char *text) NONNULL_RESULT;
