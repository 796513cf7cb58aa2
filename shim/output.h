/* The start and the end of what the process writes to standard error. */
#ifndef SHIM_OUTPUT_H
#define SHIM_OUTPUT_H

#include <stdbool.h>
#include <stddef.h>

void output_begin(void);
/* Keeps nothing while standard error is /dev/null. */
void output_keep(const char *text, size_t length);
/* True if this very process has text that the trace lacks; never in a vfork child. */
bool output_is_pending(void);
/* Call it only in a process that is announced. */
void output_flush(void);
/* Says that the rest will not be kept. False in a vfork child, where it does nothing. */
bool output_end(void);
/* In the child of a fork. */
void output_forget(void);

#endif
