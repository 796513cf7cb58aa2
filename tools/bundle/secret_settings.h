/* Replaces the secrets in a log that follow a name such as "password=" or "Authorization:". */
#pragma once

#include "base/text.h"

/* Whether a setting's name suggests a secret. */
bool is_secret_name(const char *name);
const char *scrub_settings(const char *log) NONNULL_RESULT;
