/* Names a finding's cause in a way that is the same on every machine. */
#pragma once

#include "model/finding.h"

/* The code, and what the cause is about: "not-on-path:cudnn-9". It has no path, host, rank or
 * installed version. */
const char *fingerprint_of(const struct finding *finding) NONNULL_RESULT;
