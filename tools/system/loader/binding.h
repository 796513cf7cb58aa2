/* Symbol versions and symbol scopes. */
#ifndef SYSTEM_LOADER_BINDING_H
#define SYSTEM_LOADER_BINDING_H

#include "system/loader/process_model.h"

/* Adds a problem for each version and symbol that the load's new objects would not find. */
void check_bindings(const struct model *model, struct load *load);
/* By the scopes as they are now, which for a lazy symbol may be wider than at its load. */
bool import_resolves(const struct model *model, const struct object *by,
                     const struct import *import);
const struct edge *edge_named(const struct object *by, const char *name);

#endif
