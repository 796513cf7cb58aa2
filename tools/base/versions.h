/* The versions of pip and conda packages, and the specifiers that bound them. */
#pragma once

#include "base/text.h"

/* Compares in the order of PEP 440, without local tags. 0 if either version cannot be parsed. */
int compare_package_versions(const char *left, const char *right);
/* True if the version meets the specifier: pip's, ">=9.1,<10", or conda's, "12.4.*|12.6". Also true
 * if either cannot be parsed. */
bool admits(const char *specifier, const char *version);
/* The lowest version that a specifier names, without any ".*"; NULL if it has no lower bound. */
const char *lower_bound_of(const char *specifier);
/* The one release that the specifier admits, or NULL if it admits several. */
const char *pin_of(const char *specifier);
/* True if both admit the lower bound of either, or a version just above that bound. */
bool specifiers_overlap(const char *left, const char *right);
/* ">=9.1" of "name[extra]>=9.1"; NULL for a bare name. */
const char *specifier_in(const char *specification);
/* True if `left` is older than `right` in its major and minor numbers. */
bool is_older_minor(const char *left, const char *right);
/* "2.5.1" of "2.5.1+cu121". */
const char *public_version(const char *version);
