/* The driver that --driver names. A container runtime puts its files in the first default
 * directory; here they are known only from the tables. */
#ifndef SYSTEM_LOADER_ASSUMED_DRIVER_H
#define SYSTEM_LOADER_ASSUMED_DRIVER_H

#include "system/loader/process_model.h"

/* What a search for `name` would find in place of `path`, which is NULL where ld.so.cache has
 * nothing. */
const char *with_assumed_driver(const struct model *model, const char *name, const char *path,
                                bool is_from_cache);

#endif
