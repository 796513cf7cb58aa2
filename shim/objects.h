/* Recording what is loaded, without the loader's lock: a hook that took it would hang the child
 * of a fork made while another thread held it. */
#ifndef SHIM_OBJECTS_H
#define SHIM_OBJECTS_H

#include "text.h"

#include <link.h>

/* Records the code at those addresses, unless that has been done, or the trace has no room. */
void objects_record(struct buffer *records, const char *path, uint64_t start, uint64_t end,
                    bool is_vital);
/* Records each file in /proc/self/maps that has code and is new. The one that holds `wanted` is
 * recorded however full the trace is. The cost grows with the process. */
void objects_scan(const void *wanted);
/* The shim's own file, as the first scan saw it; empty before one. */
const char *objects_shim_path(void);

/* These are in link_maps.c, and cost only as much as is new. */

void objects_update(void);
/* For a handle that the caller holds. False unless it is the only new object. */
bool objects_add_alone(struct buffer *records, const struct link_map *handle);
/* Before a dlclose of that handle. */
void objects_expect_unload(const struct link_map *handle);
/* Only the scan sees into other namespaces. */
void objects_expect_namespaces(void);

#endif
