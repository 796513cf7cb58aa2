/* Unwinds the native stacks of another process, with libdw. It reads the call frame information and
 * the symbols of the mapped files themselves, and looks for no separate debug files. */
#pragma once

#include "model/activity.h"

struct unwinder;

/* NULL if we may not read the process's memory. That takes the same right as ptrace. */
struct unwinder *open_unwinder(long pid);
void close_unwinder(struct unwinder *unwinder);
/* For a thread that we have stopped with ptrace. With `starts_at_fault`, the frames of the signal
 * handlers that it is in are left out. */
struct thread_stack *unwind_stopped(struct unwinder *unwinder, long thread,
                                    bool starts_at_fault) NONNULL_RESULT;
/* For a thread that is blocked, which is not disturbed; NULL for one that runs. The kernel shows
 * only two of its registers, so the stack may end early, at code that uses a frame pointer. */
struct thread_stack *unwind_blocked(struct unwinder *unwinder, long thread);
