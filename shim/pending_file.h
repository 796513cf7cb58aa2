/* Where each write to the trace is slow, as on a network home, records first go to a file in /tmp,
 * and are moved to the trace in batches. Unlike a buffer in memory, that file outlives a crash, and
 * cudatrace moves what is left in it before it reads the trace. */
#pragma once

#include "syscalls.h"

/* Returns the file's new size, or 0 if the lines could not be written. */
uint64_t pending_append(const char *lines, size_t length);
/* Hands all its records to `append`, and removes the file. */
void pending_move(bool (*append)(const char *lines, size_t length));
