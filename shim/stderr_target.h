/* Finds out where descriptor 2 leads. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

enum stderr_target {
    STDERR_DISCARDED = 1, /* /dev/null and the like, or closed */
    STDERR_REDIRECTED,    /* a file or a pipe that the user may never look at */
    STDERR_ORIGINAL,      /* the file that the run's first process had */
};

/* Cheap enough for every write. `owner` is the process whose memory this is: a vfork child has
 * descriptors of its own, so its answer is not kept. */
enum stderr_target stderr_target(long owner);
void stderr_may_have_changed(void);
/* True for /dev/null and /dev/zero. */
bool is_memory_device(const struct stat *status);
