/* Runs a program away from the terminal, with its output hidden and under a time limit. */
#pragma once

#include "model/snapshot.h"

#include <stdio.h>
#include <sys/types.h>

/* From now on SIGINT, SIGTERM and SIGHUP do not end us, but wait for interruption(). */
void hold_interruptions(void);
/* The first of those signals that has come while they were held, or 0. */
int interruption(void);

/* As fork(). The child leads a process group, and has the signal state that we were started with.
 * `output` gets its standard output; if that is NULL, it is discarded. */
pid_t fork_in_background(FILE *output);
/* Stops the program, with all its processes, at the limit or at an interruption. Otherwise it stops
 * those that the program left behind in its process group. */
struct ending wait_in_background(pid_t program, double seconds, bool *timed_out);
