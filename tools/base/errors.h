/* Prints cudatrace's own errors to stderr, as "cudatrace: MESSAGE". */
#pragma once

void complain(const char *message);
/* This also exits, by default with status 2, which means bad usage or unreadable input. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Returns the memory that malloc or a library gave. Fails with "out of memory" if it is NULL. */
void *check_allocation(void *memory) __attribute__((returns_nonnull));
/* Once a traced program has run, we exit with its status, whatever goes wrong in the report. */
void set_failure_status(int status);
