/* Who and where the user is, and a stand-in for each such name. */
#ifndef BUNDLE_ANONYMIZE_H
#define BUNDLE_ANONYMIZE_H

#include "base/map.h"
#include "model/snapshot.h"

#define LONGEST_NAME 255

struct alias {
    const char *name, *stand_in;
    bool was_seen, is_spared;
    bool is_only_in_paths; /* a short name of someone else, such as "max", is a word elsewhere */
};

struct identity {
    string_list homes;
    LIST(struct alias) secrets; /* replaced wherever they stand; the longest first */
    LIST(struct alias) names;   /* replaced where they are a word */
    struct map by_name, hosts, neighbours;
    bool has_name_of_length[LONGEST_NAME + 1];
    size_t longest_name;
};

/* From the snapshot, and from our own account and environment. */
struct identity *identity_in(const struct snapshot *snapshot) NONNULL_RESULT;
void add_secret(struct identity *identity, const char *secret, const char *stand_in);
/* The loader splits a URL in a path list at each ":", and each piece turns up in other paths. */
void learn_url_credentials(struct identity *identity, const char *text);
/* Once a name is seen in one place, it is replaced in all. */
void learn_people(struct identity *identity, const char *text);
const char *anonymous_text(struct identity *identity, const char *text, bool is_log) NONNULL_RESULT;

#endif
