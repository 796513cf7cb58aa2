/* Finds the next definition of a hooked function: the one that the program would have reached
 * without the shim. */
#pragma once

#include "syscalls.h"

#include <link.h>

/* The shim's own dynamic section. */
extern Elf64_Dyn own_dynamic[] __asm__("_DYNAMIC") INTERNAL;

/* The head of the loader's list of objects: the program. */
const struct link_map *first_object(void);
/* The object that would be the first library, were the shim not loaded. */
const struct link_map *object_behind_shim(void);
/* False under another C library, such as musl, where every hook only passes its call on. */
bool runs_on_glibc(void);

/* Walks the symbol tables of the objects after the shim. dlsym(RTLD_NEXT) is no use: it is one of
 * the hooks, and dlvsym would skip a later preload's unversioned definition.
 * `superseded` asks for the version that glibc keeps for old binaries. Writes no memory. */
void *find_next(const char *name, bool superseded);

/* As find_next(), for a name that may not be defined at all. The walk may then reach objects that
 * can be unloaded, so call it only while no other thread can be loading. */
void *find_behind_shim(const char *name);

/* True if the next definition is not glibc's, but another preload's or a sanitizer's. */
bool next_is_foreign(const char *name);
/* glibc's own definition, whatever comes before it. */
void *find_in_glibc(const char *name);
/* Takes the place of a function that this C library lacks, and returns 0. */
INTERNAL void *missing_function(void);

static inline void *cached_next(void **cache, const char *name)
{
    void *function = __atomic_load_n(cache, __ATOMIC_RELAXED);
    if (__builtin_expect(!function, 0)) {
        function = find_next(name, false);
        function = function ? function : (void *)missing_function;
        __atomic_store_n(cache, function, __ATOMIC_RELAXED);
    }
    return function;
}

/* For hooks that may run in a vfork child, whose memory is its parent's. */
#define NEXT_UNCACHED(function) ((__typeof__(&function))find_next(#function, false))

/* NEXT(write)(descriptor, text, length) calls the next definition of write. */
#define NEXT(function)                                                                             \
    ({                                                                                             \
        static void *cache;                                                                        \
        (__typeof__(&function))cached_next(&cache, #function);                                     \
    })

/* For a call of the shim's own, which no sanitizer should see. */
#define GLIBC(function)                                                                            \
    ({                                                                                             \
        static void *cache;                                                                        \
        (__typeof__(&function))(cache = cache ? cache : find_in_glibc(#function));                 \
    })
