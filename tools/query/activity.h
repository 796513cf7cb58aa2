/* Phrases about a process's stack and wait. */
#pragma once

#include "model/snapshot.h"

/* "cublasSscal_v2 in libcublas.so.12", or "libcublas.so.12+0x1a2b" for a function with no name. */
const char *frame_text(const struct native_frame *frame) NONNULL_RESULT;
/* The loaded file that the frame is in, or NULL. A stack has its path with all links resolved. */
const struct library *library_of_frame(const struct process_group *group,
                                       const struct native_frame *frame);
/* What follows "the process is waiting": "for nvcc (pid 7), which has run for 2 minutes". */
const char *wait_text(const struct wait *wait) NONNULL_RESULT;
