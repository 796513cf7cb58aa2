/* Opens a run's files so that no other user can redirect the writes. */
#pragma once

#include "run.h"
#include "text.h"

#include <sys/types.h>

#define PRIVATE_PATH_SIZE (sizeof TRACE_BATCH_PREFIX + 24 + sizeof run.id + sizeof run.host + 32)

/* Puts `prefix` and the user's id into `path`, and creates that directory if need be. False
 * unless only that user can write in it. */
bool prepare_private_directory(struct buffer *path, const char *prefix, uid_t user);
/* Opens the file that is named as the run's trace, plus `suffix`, in the directory that `path`
 * holds. Refuses all but a regular file that belongs to the user and has one link. */
long open_run_file(struct buffer *path, const char *suffix, int creation, uid_t user,
                   struct stat *status);
/* The same in the user's private directory. `path` must be empty, and gets the file's. */
long open_private_file(struct buffer *path, const char *prefix, const char *suffix, int creation,
                       struct stat *status);
