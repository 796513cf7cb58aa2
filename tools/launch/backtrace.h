/* `run --backtrace`: a helper follows the program with ptrace, and writes stacks to the trace. The
 * program stays our own child, so its signals and its status are relayed as in any run. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* In the program's process, before its exec: waits until the helper has attached, or has failed to.
 * `socket` is one end of a pair. */
void wait_for_tracer(int socket);
/* Takes the other end, and returns the helper. If ptrace is refused, `refusal` gets the reason. */
pid_t start_tracer(pid_t program, int socket, const char *trace_path, const char **refusal);
