/* What a glibc loader has built in, or works out from the processor. */
#ifndef LOADER_PROFILE_H
#define LOADER_PROFILE_H

#include "support/text.h"

struct loader_profile {
    string_list subfolders; /* tried in each folder, best first; the last is "" */
    string_list default_folders;
    const char *lib, *platform; /* $LIB and $PLATFORM */
    const char *cache_path, *glibc_version;
};

/* Asks that loader, if root owns it, or else ours; `interpreter` and `tunables` may be NULL. */
const struct loader_profile *loader_profile_for(const char *interpreter,
                                                const char *tunables) NONNULL_RESULT;
const char *own_interpreter(void);

#endif
