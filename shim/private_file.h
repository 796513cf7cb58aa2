/* Opens a run's files so that no other user can redirect the writes. */
#pragma once

#include "run.h"
#include "text.h"

#include <sys/types.h>

#define PRIVATE_PATH_SIZE (sizeof TRACE_FALLBACK_PREFIX + 24 + sizeof run.id + sizeof run.host + 24)

/* Puts the name of the user's directory in /tmp into `path`, and creates it if need be. False
 * unless only that user can write in it. */
bool prepare_fallback_directory(struct buffer *path, uid_t user);
/* Opens the file that is named as the run's trace, plus `suffix`, in the directory that `path`
 * holds. Refuses all but a regular file that belongs to the user and has one link. */
long open_run_file(struct buffer *path, const char *suffix, int creation, uid_t user,
                   struct stat *status);
/* The same in the user's directory in /tmp. `path` must be empty, and gets the file's. */
long open_private_file(struct buffer *path, const char *suffix, int creation, struct stat *status);
