/* Reads ld.so.cache, in the old, the combined and the new format, and ld.so.conf. */
#pragma once

#include "system/loader/config.h"

struct cache_entry {
    const char *name, *path;
    bool needs_capability;    /* it lies in a subdirectory for some processors only */
    struct cache_entry *next; /* of the same name */
};

struct ld_cache {
    LIST(struct cache_entry) entries; /* those for this architecture */
    struct map by_name;
};

/* Whatever cannot be read is left out, as the loader does. The bytes must end in a NUL. */
struct ld_cache *ld_cache_parse(struct bytes content) NONNULL_RESULT;
const struct ld_cache *ld_cache_of(struct root *root,
                                   const struct loader_config *config) NONNULL_RESULT;
/* The path that the loader would take from the cache for that name, or NULL. */
const char *ld_cache_find(struct root *root, const struct loader_config *config, const char *name);
/* The directories that ldconfig would read. */
string_list ld_configured_directories(struct root *root);
