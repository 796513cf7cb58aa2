/* Follows a process and all its descendants with ptrace, and takes a stack where a signal is about
 * to end one. They stop only at a signal and at a new thread or process. */
#pragma once

#include "model/activity.h"

#include <sys/types.h>

/* Gets a crash's signal, or SIGINT or SIGTERM, before the process does. */
typedef void signal_observer(void *context, int signal, struct thread_stack *stack);

/* Returns 0, or the errno with which ptrace was refused. */
int attach_to_tree(pid_t first);
/* Returns the wait status of `first`, once that has ended. Its descendants are let go when we
 * exit. */
int follow_tree(pid_t first, signal_observer *observe, void *context);
