/* Finds the package that owns a file, and indexes the installed pip and conda packages with the
 * libraries that each lists: from RECORD in a dist-info directory, and from conda-meta. */
#pragma once

#include "system/root.h"

struct listed_file {
    const char *path;
    struct package *package;
    struct listed_file *next; /* the same path, as another package lists it */
};

struct package_index {
    const char *root; /* the site-packages or the conda prefix */
    LIST(struct package) packages;
    LIST(struct listed_file) libraries;
    struct map by_path;
    /* For conda's packages that bring a dist-info or an egg-info. */
    struct map replacements; /* by conda's name: the pip package that was installed over it */
    struct map owners;       /* by pip's normal name: the conda package, unless that was replaced */
};

const struct package_index *pip_index(struct root *root, const char *site) NONNULL_RESULT;
const struct package_index *conda_index(struct root *root, const char *prefix) NONNULL_RESULT;
/* The nearest directory above the path that has a conda-meta, or NULL. */
const char *conda_prefix_of(struct root *root, const char *path);
/* The entry for that path or for the file that it links to; NULL if no package lists either. */
const struct listed_file *find_listed_file(struct root *root, const char *path);

/* The conda package that brought this dist-info or egg-info, or NULL. */
const struct package *conda_owner_of(struct root *root, const struct package *package);
/* When a package was installed, in microseconds; 0 if that is unknown. */
long install_time_of(struct root *root, const struct package *package);
/* The package's file in conda-meta, or NULL. */
const char *conda_record_path(struct root *root, const struct package *package);

/* A file of a pip package's dist-info directory, such as METADATA. */
const char *dist_info_path(const struct package *package, const char *name) NONNULL_RESULT;
/* The content of that file; NULL if it is absent. */
const char *dist_info_text(struct root *root, const struct package *package, const char *name);

/* One line of a RECORD, as a file of `package` with its listed hash and size; NULL if malformed. */
struct listed_file *parse_record_line(const char *line, const struct package *package);
/* These two add the libraries that the text lists to the index. */
void parse_pip_record(struct package_index *index, struct package *package, struct bytes text);
void parse_conda_files(struct package_index *index, struct package *package, struct bytes text);

/* Adds its dpkg or rpm package to each library that has no owner yet. Pass all at once, since each
 * call may read many of dpkg's lists. */
void find_system_owners(struct root *root, library_list libraries);
