/* Reads files without ever waiting on a FIFO or a device. To find one, see system/root.h. */
#pragma once

#include "base/path.h"

#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

/* Opens a regular file for reading. Returns -1, with errno set, for anything else. If that is a
 * link which leads nowhere, `status` is the link's. */
int open_regular(const char *path, struct stat *status);
/* These copy the file into the arena, and add a NUL. They fail with EFBIG past `limit` bytes. */
struct bytes read_descriptor(int descriptor, size_t limit);
struct bytes read_file(const char *path, size_t limit);

/* If a mapped file shrinks, the lost pages read as zeros, and pages_lost() counts them. */
struct bytes map_descriptor(int descriptor, size_t size);
struct bytes map_file(const char *path);
void unmap_file(struct bytes mapping);
unsigned pages_lost(void);
/* A cheaper read, for going through many files. The content is valid only until the next call. */
struct bytes borrow_file(const char *path);

const char *working_directory(void) NONNULL_RESULT;
int64_t modified_microseconds(const struct stat *status);

/* As "mkdir -p", with mode 0700. Returns true if the directory can then be written to. */
bool make_private_directories(const char *directory);
/* The path, if it is a directory of ours in which nobody else can write; otherwise NULL. */
const char *private_directory(const char *path, bool creates);
