/* The file system under examination. Every path is opened through a root, and all that is
 * remembered about files lives in it, so a new root is a fresh look. */
#ifndef SYSTEM_ROOT_H
#define SYSTEM_ROOT_H

#include "base/files.h"
#include "base/map.h"
#include "model/snapshot.h"

struct root {
    const char *directory; /* that stands for "/"; NULL for this machine's own */
    /* Nothing runs there, so it has no kernel, and takes nothing from our own surroundings. */
    bool is_image;
    bool is_brief; /* for the short report alone, so what no diagnosis needs may stay unread */
    variable_list settings;     /* from --env */
    const char *assumed_driver; /* from --driver */
    const char *trouble;        /* see set_root_error */
    unsigned pages_lost;        /* when trouble was last taken */

    struct map *real_paths;      /* behind a pointer, so that a const root can learn them */
    string_list *limits_reached; /* likewise; see note_limit */
    struct map elf_by_path, elf_by_inode;
    LIST(struct batch) device_code_batches;
    struct map loader_profiles, loader_caches, subdirectories;
    struct map library_directories, library_listings;
    const string_list *configured_directories;
    struct map pip_indexes, conda_indexes, conda_prefixes;
    struct map system_owners; /* by real path; a nameless package means that there is none */
    struct bytes dpkg_status;
    string_list dpkg_lists;
    struct map probe_answers;
};

/* For our own files: traces, bundles and output. Being const, it remembers nothing. */
extern const struct root this_machine;

/* The directory is taken as it is named, so that /proc/PID/root can be one. */
struct root *new_root(const char *directory) NONNULL_RESULT;
/* What a relative path starts from. */
const char *working_directory_in(const struct root *root) NONNULL_RESULT;

/* Says that a file could not be read, or passes a limit. The work goes on, but what it finds cannot
 * be trusted, so whoever began it takes the trouble and discards the result. */
void set_root_error(struct root *root, const char *reason);
/* The first reason since the last call, or NULL. */
const char *take_root_error(struct root *root);

/* Says that something was left unread, and that the work goes on without it. */
void note_limit(const struct root *root, const char *limit);
/* Moves those notes to the snapshot. */
void move_limits_to_snapshot(struct root *root, struct snapshot *snapshot);

/* The name to give the kernel, with links resolved inside the root. */
const char *host_path(const struct root *root, const char *path) NONNULL_RESULT;
/* The same, but a final link is not followed. */
const char *host_path_nofollow(const struct root *root, const char *path) NONNULL_RESULT;

/* For small text files; NULL on any failure. */
const char *read_text(const struct root *root, const char *path);
bool path_exists(const struct root *root, const char *path);
bool is_directory(const struct root *root, const char *path);
bool is_executable_file(const struct root *root, const char *path);
bool same_file(const struct root *root, const char *left, const char *right);
/* NULL if it does not resolve. */
const char *real_path(const struct root *root, const char *path);
const char *link_target(const struct root *root, const char *path);
/* collapse_path, unless a link makes that another directory. */
const char *tidy_path(const struct root *root, const char *path) NONNULL_RESULT;

/* Sorted names; empty if unreadable. */
string_list list_directory(const struct root *root, const char *directory);
/* `pattern` is relative and may have wildcards in any part; `top` is taken literally. */
string_list find_paths(const struct root *root, const char *top, const char *pattern);
/* The first executable of that name in a PATH value, or NULL. */
const char *find_on_path(const struct root *root, const char *name, const char *search_path,
                         const char *from_directory);
/* True if another user could replace the file. A sticky ancestor does not count. */
bool others_can_replace(const struct root *root, const char *path);

#endif
