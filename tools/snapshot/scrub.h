#ifndef SNAPSHOT_SCRUB_H
#define SNAPSHOT_SCRUB_H

#include "support/text.h"

#define SCRUBBED "REDACTED"

/* Takes out credentials in URLs, well-known kinds of token, and GPU UUIDs. In a log, also the
 * values of settings whose names suggest a secret. */
const char *scrub_credentials(const char *text, bool is_log) NONNULL_RESULT;

#endif
