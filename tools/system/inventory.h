/* Gathers what bug report templates ask for: the OS, processor, memory, compilers and GPUs. */
#pragma once

#include "base/child.h"
#include "system/root.h"

/* The part that needs no other program to run. */
struct inventory *take_inventory(struct root *root) NONNULL_RESULT;

/* The children that get the rest, all running at once. */
struct tool_queries {
    struct root *root;
    const struct process_group *gpu_group; /* whose variables NVML gets; NULL if not asked */
    library_list compilers;
    struct child *compiler_children;
};

/* Starts a child for NVML, and one for each compiler that the group's variables pick. The compilers
 * of another root or user are not run; their versions come from their files. */
struct tool_queries start_tool_queries(struct root *root, const struct process_group *group);
void finish_tool_queries(struct inventory *inventory, struct tool_queries queries);
