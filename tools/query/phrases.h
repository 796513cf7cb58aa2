/* Short descriptions that findings, proofs and reports all use. */
#pragma once

#include "model/symptom.h"

/* "LD_LIBRARY_PATH entry 2", "the RUNPATH of cuSPARSE" */
const char *rule_text(enum search_rule rule, long entry, const char *requester) NONNULL_RESULT;
/* The same, for the search rule by which the loader found the library. */
const char *found_through_text(const struct library *library) NONNULL_RESULT;
/* "foo(int)" or "version GLIBC_2.38" */
const char *need_text(const struct fault *fault) NONNULL_RESULT;
/* The file that needed what is missing; for a Python extension, its package. */
const char *requester_name(const struct symptom *symptom) NONNULL_RESULT;
/* "cuInit returned 100 (no device)" */
const char *driver_error_text(const struct driver_error *error) NONNULL_RESULT;
/* "12.4" of __nvJitLinkComplete_12_4. */
const char *nvjitlink_release_of(const char *symbol);
/* "3 days" */
const char *duration_text(long seconds) NONNULL_RESULT;
