/* Joins the lines of a pasted log that a terminal broke at its width, even in the middle of a
 * word. */
#ifndef LOG_UNWRAP_H
#define LOG_UNWRAP_H

#include "base/text.h"

/* Returns the log as it is if it shows no sign of wrapping. */
const char *unwrap_log(const char *log) NONNULL_RESULT;

#endif
