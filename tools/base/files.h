/* Reading the disk without ever waiting on a FIFO or a device. */
#ifndef BASE_FILES_H
#define BASE_FILES_H

#include "base/path.h"

#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

struct bytes {
    const char *data; /* NULL on failure, with errno set */
    size_t size;
};

/* -1 with errno set unless the path is a regular file. */
int open_regular(const char *path, struct stat *status);
/* Copies the file, and adds a NUL. EFBIG past `limit`. */
struct bytes read_descriptor(int descriptor, size_t limit);
struct bytes read_file(const char *path, size_t limit);
/* For small text files; NULL on any failure. */
const char *read_text(const char *path);

/* If the file shrinks, the lost pages read as zeros and files_shrank() turns true. */
struct bytes map_descriptor(int descriptor, size_t size);
struct bytes map_file(const char *path);
void unmap_file(struct bytes mapping);
bool files_shrank(void);

bool path_exists(const char *path);
bool is_directory(const char *path);
bool is_executable_file(const char *path);
bool same_file(const char *left, const char *right);
/* NULL if it does not resolve. */
const char *real_path(const char *path);
const char *link_target(const char *path);
/* collapse_path, unless a link makes that another directory. */
const char *tidy_path(const char *path) NONNULL_RESULT;
const char *working_directory(void) NONNULL_RESULT;
int64_t modified_microseconds(const struct stat *status);

/* Sorted names; empty if unreadable. */
string_list list_directory(const char *directory);
/* `pattern` is relative and may have wildcards in any part; `root` is taken literally. */
string_list find_paths(const char *root, const char *pattern);
/* The first executable of that name in a PATH value, or NULL. */
const char *find_on_path(const char *name, const char *search_path, const char *from_directory);
bool make_private_directories(const char *directory);
/* True if another user could replace the file. A sticky ancestor does not count. */
bool others_can_replace(const char *path);

#endif
