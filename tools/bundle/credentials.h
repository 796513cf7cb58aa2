/* Finds credentials by their form, and replaces them. */
#pragma once

#include "base/text.h"

#define SCRUBBED "REDACTED"

struct span {
    size_t kept, dropped; /* so many bytes stay, and the next so many are a secret; 0 if none is */
};

/* Takes out credentials and tokens in URLs, well-known kinds of token, GPU UUIDs, and the values of
 * settings whose names suggest a secret. Outside a log, a path list keeps its number of entries. */
const char *scrub_credentials(const char *text, bool is_log) NONNULL_RESULT;
/* The length of "user:password" in a URL, given what follows its "://"; 0 if it has none. */
size_t url_credentials_length(const char *authority);
/* Whether a setting's name suggests a secret. */
bool is_secret_name(const char *name);
/* The part of scrub_credentials() that goes by the names of settings. */
const char *scrub_settings(const char *log) NONNULL_RESULT;
