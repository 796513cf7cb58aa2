/* Which package owns a library file, by the records of pip, uv and conda. */
#ifndef SYSTEM_PACKAGES_FILE_LISTS_H
#define SYSTEM_PACKAGES_FILE_LISTS_H

#include "base/map.h"
#include "model/snapshot.h"
#include "system/root.h"

struct listed_file {
    const char *path;
    struct package *package;
    struct listed_file *next; /* another package's claim to the same path */
};

struct package_index {
    const char *root;
    LIST(struct package) packages;
    LIST(struct listed_file) libraries;
    struct map by_path;
};

const struct package_index *pip_index(struct root *root, const char *site) NONNULL_RESULT;
const struct package_index *conda_index(struct root *root, const char *prefix) NONNULL_RESULT;
const char *conda_prefix_of(struct root *root, const char *path);
/* The claims on a path, or on the file that it links to. */
const struct listed_file *find_listed_file(struct root *root, const char *path);

/* A file of a pip package's dist-info directory, such as METADATA. */
const char *dist_info_path(const struct package *package, const char *name) NONNULL_RESULT;
/* NULL if it is not there. */
const char *dist_info_text(struct root *root, const struct package *package, const char *name);

/* Both add the libraries that the text lists. */
void parse_pip_record(struct package_index *index, struct package *package, struct bytes text);
void parse_conda_files(struct package_index *index, struct package *package, struct bytes text);

#endif
