/* Makes the loader's model find the driver that --driver names. A container runtime would put its
 * files in the first default directory. They are not on disk, so their symbols come from
 * knowledge/. */
#pragma once

#include "system/loader/process_model.h"

/* The path that a search for `name` would find in place of `path` if that driver were installed.
 * `path` is NULL where ld.so.cache has no entry. */
const char *with_assumed_driver(const struct model *model, const char *name, const char *path,
                                bool is_from_cache);
