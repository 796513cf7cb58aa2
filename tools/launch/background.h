/* Runs a program away from the terminal, with its output hidden and under a time limit. */
#pragma once

#include "model/snapshot.h"

#include <sys/types.h>

/* From now on SIGINT, SIGTERM and SIGHUP do not end us, but wait for interruption(). */
void hold_interruptions(void);
/* The first of those signals that has come while they were held, or 0. */
int interruption(void);

/* As fork(). The child leads a process group, and has the signal state that we were started with.
 */
pid_t fork_in_background(void);
/* Stops the program, with all its processes, at the limit or at an interruption. */
struct ending wait_in_background(pid_t program, double seconds, bool *timed_out);
