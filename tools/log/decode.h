/* The one decoder of logs. */
#ifndef LOG_DECODE_H
#define LOG_DECODE_H

#include "base/text.h"

/* UTF-8, or UTF-16 behind a byte-order mark. Lines end in "\n", and colours and zeros are gone. */
const char *decode_log(struct bytes log) NONNULL_RESULT;
/* Undoes what logging, chat and mail do to a message: escapes, quoting and typography. */
const char *normalize_log(const char *text) NONNULL_RESULT;

#endif
