/* Recording what is loaded, without the loader's lock: a hook that took it would hang the child
 * of a fork made while another thread held it. */
#pragma once

#include "text.h"

#include <link.h>

/* Records the code at those addresses, unless that has been done, or the trace has no room. */
void objects_record(struct buffer *records, const char *path, uint64_t start, uint64_t end,
                    bool is_required);
/* Records each file in /proc/self/maps that has code and is new. The one that holds `wanted` is
 * recorded however full the trace is. The cost grows with the process. */
void objects_scan(const void *wanted);
typedef void mapping_handler(void *context, const char *line);
/* Hands over each line of /proc/self/maps. */
void for_each_mapping(mapping_handler *handle, void *context);
/* The shim's own file, as the first scan saw it; empty before one. */
const char *objects_shim_path(void);

/* The rest are in link_maps.c. Their cost grows only with the number of new objects. */

/* Records the objects that were loaded since the last call. */
void objects_update(void);
/* A fast path for a handle that the caller holds. Returns false, and records nothing, unless that
 * is the only new object and is no CUDA library. */
bool objects_add_if_only_new(struct buffer *records, const struct link_map *handle);
/* Call it before a dlclose of that handle. */
void objects_expect_unload(const struct link_map *handle);
/* Makes every update a scan, since only /proc/self/maps shows the other namespaces. */
void objects_expect_namespaces(void);
