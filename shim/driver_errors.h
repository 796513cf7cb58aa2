/* Records each distinct failure that the driver logs once, and counts the repeats. */
#ifndef SHIM_DRIVER_ERRORS_H
#define SHIM_DRIVER_ERRORS_H

#include <stddef.h>

/* On the thread that made the call. */
void driver_errors_add(const char *line, size_t length);
void driver_errors_flush(void);
/* In the child of a fork. */
void driver_errors_forget(void);

#endif
