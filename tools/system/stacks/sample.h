/* Takes the stacks of a running process. */
#pragma once

#include "model/activity.h"

/* The main thread's; NULL if it cannot be had. With `may_stop`, ptrace stops the thread for a
 * moment. Without, only a blocked thread's stack can be had. */
struct thread_stack *sample_main_thread(long pid, bool may_stop);
/* Stops each thread for a moment. `refusal` gets the reason if ptrace was refused. */
thread_stack_list sample_threads(long pid, const char **refusal);
/* A sentence on why ptrace failed with that errno. */
const char *ptrace_refusal_text(int error) NONNULL_RESULT;
