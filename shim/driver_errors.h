/* Records each distinct failure that the driver logs once, and counts the repeats. */
#pragma once

#include <stddef.h>

/* Takes one line of the driver's log. Call it on the thread that made the failed call. */
void driver_errors_add(const char *line, size_t length);
void driver_errors_flush(void);
/* Drops the parent's failures, in the child of a fork. */
void driver_errors_forget(void);
