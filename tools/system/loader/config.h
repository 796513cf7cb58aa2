/* What a glibc loader has built in, or works out from the processor. */
#ifndef SYSTEM_LOADER_CONFIG_H
#define SYSTEM_LOADER_CONFIG_H

#include "base/text.h"
#include "system/root.h"

struct loader_config {
    string_list subdirectories; /* tried in each directory, best first; the last is "" */
    string_list default_directories;
    const char *lib, *platform; /* $LIB and $PLATFORM */
    const char *cache_path, *glibc_version;
};

/* Asks that loader, if root owns it, or else ours; in another root, reads it. `interpreter` and
 * `tunables` may be NULL. */
const struct loader_config *loader_config_for(struct root *root, const char *interpreter,
                                              const char *tunables) NONNULL_RESULT;
const char *default_loader_path(struct root *root);

#endif
