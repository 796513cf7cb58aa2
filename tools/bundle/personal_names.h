/* Finds people's names in a text: in home directories, e-mail addresses and the output of tools. */
#pragma once

#include "base/text.h"

struct personal_names {
    string_list in_foreign_homes; /* on Windows, a Mac or under WSL */
    string_list in_linux_homes;
    string_list accounts; /* from e-mail addresses, and from lines such as "logged in as NAME" */
};

struct personal_names personal_names_in(const char *text);
/* Replaces e-mail addresses, and the author's name before one. */
const char *scrub_people(const char *text) NONNULL_RESULT;
