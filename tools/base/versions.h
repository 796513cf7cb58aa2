/* The versions of pip and conda packages, and the specifiers that bound them. */
#ifndef BASE_VERSIONS_H
#define BASE_VERSIONS_H

#include "base/text.h"

/* In the order of PEP 440, without local tags. 0 if either cannot be read. */
int compare_package_versions(const char *left, const char *right);
/* `specifier` is pip's, ">=9.1,<10", or conda's, "12.4.*|12.6". What cannot be read admits all. */
bool admits(const char *specifier, const char *version);
/* The lowest version that a specifier names, without any ".*"; NULL if it has no lower bound. */
const char *lower_bound_of(const char *specifier);
/* The same, if it admits only that release. */
const char *pin_of(const char *specifier);
/* True if both admit the floor of one, or what comes just above it. */
bool specifiers_overlap(const char *left, const char *right);
/* ">=9.1" of "name[extra]>=9.1"; NULL for a bare name. */
const char *specifier_in(const char *specification);
/* By the first two fields alone. */
bool is_older_minor(const char *left, const char *right);
/* "2.5.1" of "2.5.1+cu121". */
const char *public_version(const char *version);

#endif
