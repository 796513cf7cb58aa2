/* Who is on the stack. glibc's backtrace would load a library, allocate and take the loader's lock.
 */
#ifndef SHIM_CALLERS_H
#define SHIM_CALLERS_H

#include <stddef.h>
#include <stdint.h>

/* A return address in each file that the calling thread passed through, the innermost first, and
 * none in the shim. Returns how many. One thread at a time. */
size_t find_callers(uint64_t *addresses, size_t most);

#endif
