/* Collects the names of users, hosts and homes, and the secrets, that a bundle must not have; and
 * replaces them in a text. */
#pragma once

#include "base/map.h"
#include "model/snapshot.h"

#define LONGEST_NAME 255

struct alias {
    const char *name, *replacement;
    bool was_found;
    bool is_kept;          /* replacing it would change the diagnosis */
    bool is_only_in_paths; /* a short name of someone else, such as "max", is a word elsewhere */
};

struct aliases {
    string_list homes;
    LIST(struct alias) secrets; /* replaced wherever they stand; the longest first */
    LIST(struct alias) names;   /* replaced where they are a word */
    struct map by_name, hosts, other_users;
    bool has_name_of_length[LONGEST_NAME + 1];
    size_t longest_name;
};

/* Begins with the names in the snapshot, and those of our own account and environment. */
struct aliases *aliases_for(const struct snapshot *snapshot) NONNULL_RESULT;
void add_secret(struct aliases *aliases, const char *secret, const char *replacement);
/* Adds the user and password of each URL in the text. The loader splits a URL in a path list at
 * each ":", so the pieces turn up in other paths, where they do not look like credentials. */
void add_url_credentials(struct aliases *aliases, const char *text);
/* Adds the names that personal_names_in() finds, so that every other text loses them too. */
void add_personal_names(struct aliases *aliases, const char *text);
const char *anonymous_text(struct aliases *aliases, const char *text, bool is_log) NONNULL_RESULT;

struct personal_names {
    string_list in_foreign_homes; /* on Windows, a Mac or under WSL */
    string_list in_linux_homes;
    string_list accounts; /* from e-mail addresses, and from lines such as "logged in as NAME" */
};

struct personal_names personal_names_in(const char *text);
/* Replaces e-mail addresses, and the author's name before one. */
const char *scrub_people(const char *text) NONNULL_RESULT;
