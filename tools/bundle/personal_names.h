/* Finds people's names by where they stand in a text. */
#ifndef BUNDLE_PERSONAL_NAMES_H
#define BUNDLE_PERSONAL_NAMES_H

#include "base/text.h"

struct people {
    string_list in_foreign_homes; /* on Windows, a Mac or under WSL */
    string_list in_linux_homes;
    string_list accounts; /* of e-mail addresses, and those that a tool says it logged in */
};

struct people people_in(const char *text);
/* Replaces e-mail addresses, and the authors and account names that tools print. */
const char *scrub_people(const char *text) NONNULL_RESULT;

#endif
