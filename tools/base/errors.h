/* Prints cudatrace's own errors to stderr, as "cudatrace: MESSAGE". */
#pragma once

void complain(const char *message);
/* These also exit, by default with status 2, which means bad usage or unreadable input. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fail_for_memory(void);
/* Once a traced program has run, we exit with its status, whatever goes wrong in the report. */
void set_failure_status(int status);
