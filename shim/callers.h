/* Finds the files that have code on the calling thread's stack. glibc's backtrace would load a
 * library, allocate and take the loader's lock. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Gives a return address in each of those files but the shim, the innermost first, and returns
 * their number. Only one thread may call it at a time. */
size_t find_callers(uint64_t *addresses, size_t most);
