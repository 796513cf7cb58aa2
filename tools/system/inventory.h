/* What issue templates ask of a machine. */
#ifndef SYSTEM_INVENTORY_H
#define SYSTEM_INVENTORY_H

#include "base/child.h"
#include "model/snapshot.h"
#include "system/root.h"

/* From files alone. */
struct inventory *take_inventory(struct root *root) NONNULL_RESULT;

/* The queries that are out to NVML and to the compilers, side by side. */
struct tool_queries {
    struct root *root;
    const struct process_group *about_gpus; /* NULL if there are none to ask about */
    library_list compilers;
    struct child *about_compilers;
};

/* The compilers are those that the group's variables pick. Those of another root or another user
 * are only read. */
struct tool_queries start_tool_queries(struct root *root, const struct process_group *group);
void finish_tool_queries(struct inventory *inventory, struct tool_queries queries);

#endif
