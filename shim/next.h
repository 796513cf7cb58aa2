/* The definitions that the program would have reached without the shim. */
#ifndef SHIM_NEXT_H
#define SHIM_NEXT_H

#include <stdbool.h>

/* Walks the symbol tables of the objects after the shim. dlsym(RTLD_NEXT) is no use: it is one of
 * the hooks, and dlvsym would skip a later preload's unversioned definition.
 * `superseded` asks for the version that glibc keeps for old binaries. Writes no memory. */
void *find_next(const char *name, bool superseded);

static inline void *cached_next(void **cache, const char *name)
{
    void *function = __atomic_load_n(cache, __ATOMIC_RELAXED);
    if (__builtin_expect(!function, 0)) {
        function = find_next(name, false);
        __atomic_store_n(cache, function, __ATOMIC_RELAXED);
    }
    return function;
}

/* For hooks that may run in a vfork child, whose memory is its parent's. */
#define NEXT_UNCACHED(function) ((__typeof__(&function))find_next(#function, false))

#define NEXT(function)                                                                             \
    ({                                                                                             \
        static void *cache;                                                                        \
        (__typeof__(&function))cached_next(&cache, #function);                                     \
    })

#endif
