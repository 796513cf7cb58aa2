/* Finds out what a glibc loader has built in, and what it derives from the processor. */
#pragma once

#include "system/root.h"

struct loader_config {
    string_list subdirectories; /* tried in each directory, best first; the last is "" */
    string_list default_directories;
    const char *lib, *platform; /* $LIB and $PLATFORM */
    const char *cache_path, *glibc_version;
};

/* `interpreter` is a program's PT_INTERP, and `tunables` its GLIBC_TUNABLES; either may be NULL.
 * That loader is run if it can be trusted, or else ours is. In another root it is only read. */
const struct loader_config *loader_config_for(struct root *root, const char *interpreter,
                                              const char *tunables) NONNULL_RESULT;
/* Starts our own loader, which most programs use too, so that its answer is ready by then. */
void start_asking_loader(struct root *root, const char *tunables);
/* The loader of a library, which names none: ours, or in another root the usual one. */
const char *default_loader_path(struct root *root);
