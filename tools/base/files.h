/* Reading a file without ever waiting on a FIFO or a device. For finding one, see system/root.h. */
#ifndef BASE_FILES_H
#define BASE_FILES_H

#include "base/path.h"

#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

/* -1 with errno set unless the path is a regular file. */
int open_regular(const char *path, struct stat *status);
/* Copies the file, and adds a NUL. EFBIG past `limit`. */
struct bytes read_descriptor(int descriptor, size_t limit);
struct bytes read_file(const char *path, size_t limit);

/* If the file shrinks, the lost pages read as zeros and pages_lost() counts them. */
struct bytes map_descriptor(int descriptor, size_t size);
struct bytes map_file(const char *path);
void unmap_file(struct bytes mapping);
unsigned pages_lost(void);
/* For going through many files: the content is good only until the next call. */
struct bytes borrow_file(const char *path);

const char *working_directory(void) NONNULL_RESULT;
int64_t modified_microseconds(const struct stat *status);

bool make_private_directories(const char *directory);

#endif
