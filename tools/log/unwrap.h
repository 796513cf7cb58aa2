#ifndef LOG_UNWRAP_H
#define LOG_UNWRAP_H

#include "base/text.h"

/* Joins the lines that a terminal broke at its width, even in the middle of a word. A log that
 * shows no sign of that is returned as it is. */
const char *unwrap_log(const char *log) NONNULL_RESULT;

#endif
