/* Describes the machine: the kernel, NVIDIA's module and devices, the container, an inventory. */
#pragma once

#include "system/root.h"

struct machine *describe_machine(struct root *root, const char *glibc_version) NONNULL_RESULT;
bool has_kernel_module(void);
/* Opens the GPU's device nodes, and records those that fail. That can wake the GPU, so call it only
 * after something has gone wrong. */
void check_device_access(struct root *root, struct machine *machine);
/* The names of the interfaces that have an IP address. */
string_list network_interfaces(void);

/* The part of the inventory that needs no other program to run. */
struct inventory *take_inventory(struct root *root) NONNULL_RESULT;

/* The children that get the rest, all running at once. */
struct tool_queries {
    struct root *root;
    const struct process_group *group; /* whose variables the children get */
    library_list compilers, asked;     /* all, and those of them that are run */
    bool lists_gpus;
};

/* Starts a child for NVML, and one for each compiler that the group's variables pick. The compilers
 * of another root or user are not run; their versions come from their files. */
struct tool_queries start_tool_queries(struct root *root, const struct process_group *group);
void finish_tool_queries(struct inventory *inventory, struct tool_queries queries);
