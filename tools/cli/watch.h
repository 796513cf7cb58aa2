/* Watches a run while it goes on, from a helper process: a server never exits, and a program that
 * is interrupted no longer shows what it was waiting for. */
#pragma once

#include "launch/launch.h"

/* Until it is killed, this prints each fault that the program outlives, once, and writes to the
 * trace what the processes are waiting for. */
void watch_run(const char *trace_path, const struct launch *request);
