/* Copies the start and the end of what the process writes to standard error into the trace. */
#pragma once

#include "stderr_target.h"

#include <stdbool.h>
#include <stddef.h>

void stderr_copy_begin(void);
/* Keeps nothing while standard error is /dev/null. */
void stderr_copy_add(const char *text, size_t length);
/* The same for text that went elsewhere than to standard error. */
void stderr_copy_add_for(enum stderr_target target, const char *text, size_t length);
/* True if the text that is kept has a Python traceback, or says that a module was not found. */
bool stderr_copy_has_python_error(void);
/* True if this very process has text that the trace lacks; never in a vfork child. */
bool stderr_copy_is_pending(void);
/* Call it only in a process that is registered. */
void stderr_copy_flush(void);
/* Stops copying, and records that the rest is missing. Does nothing in a vfork child, and returns
 * false. */
bool stderr_copy_end(void);
/* Drops the parent's text, in the child of a fork. */
void stderr_copy_forget(void);
