/* Turns the problems that the loader model finds into the group's faults. In each function, `index`
 * is that of the request in the group's list. */
#pragma once

#include "collect/copies.h"

void add_load_faults(struct fault_context *context, const struct load *load, long index,
                     bool with_lazy);
/* For a load that failed with this error, where the model finds no problem that matches it. */
void add_refused_load(struct fault_context *context, const struct load *load, long index,
                      const char *error);
/* Adds a fault if the kernel would refuse to map the program's libraries, and then returns true. */
bool add_unmappable_start(struct fault_context *context, const struct load *load);
/* For a dlsym that `library` could not answer. */
void add_failed_lookup(struct fault_context *context, const struct object *by,
                       const struct object *library, const char *symbol, long index);
void add_missing_tool(struct fault_context *context, long index);
