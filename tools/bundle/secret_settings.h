/* Finds the secrets of a log by the words that lead up to them. */
#ifndef BUNDLE_SECRET_SETTINGS_H
#define BUNDLE_SECRET_SETTINGS_H

#include "base/text.h"

/* Whether a setting's name suggests a secret. */
bool is_secret_name(const char *name);
const char *scrub_settings(const char *log) NONNULL_RESULT;

#endif
