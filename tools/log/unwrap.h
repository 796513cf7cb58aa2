/* Joins the lines of a pasted log that a terminal broke at its width, even in the middle of a
 * word. */
#pragma once

#include "base/text.h"

/* Returns the log as it is if it shows no sign of wrapping. */
const char *unwrap_log(const char *log) NONNULL_RESULT;
