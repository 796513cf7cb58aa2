/* pytest prints its tracebacks on standard output. They are copied as if they had gone to standard
 * error; nothing else on standard output is. */
#pragma once

#include "syscalls.h"

extern bool is_pytest INTERNAL;

void pytest_report_begin(int count, char **arguments);
/* Takes what was written to standard output. Call it only if `is_pytest`. */
void pytest_report_add(const char *text, size_t length);
