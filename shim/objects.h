/* Recording what is loaded, without the loader's lock: a hook that took it would hang the child
 * of a fork made while another thread held it. */
#ifndef SHIM_OBJECTS_H
#define SHIM_OBJECTS_H

#include <link.h>

/* Records each file in /proc/self/maps that has code and is new. */
void objects_scan(void);
/* The same, for a handle that the caller holds. Cheap where it brought nothing else in. */
void objects_note_handle(const struct link_map *handle);
/* The shim's own file, as the last scan saw it; empty before one. */
const char *objects_shim_path(void);

#endif
