/* Finds people's names by where they stand in a text. */
#ifndef BUNDLE_PEOPLE_H
#define BUNDLE_PEOPLE_H

#include "base/text.h"

/* The owners of home directories on Windows, a Mac or under WSL, and of e-mail addresses, and those
 * whom a tool says that it logged in. */
string_list names_in_text(const char *text);
/* Replaces e-mail addresses, and the authors and account names that tools print. */
const char *scrub_people(const char *text) NONNULL_RESULT;

#endif
