/* Appending to the trace. No descriptor is held, since the program may close or reuse any.
 * Nothing here writes a global, so a vfork child may call it. */
#ifndef SHIM_TRACE_FILE_H
#define SHIM_TRACE_FILE_H

#include "run.h"

void trace_append(const char *lines, size_t length);
/* False if no trace could be written. */
bool trace_find_path(char path[RUN_PATH_SIZE]);

#endif
