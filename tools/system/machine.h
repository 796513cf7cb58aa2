/* Describes the machine from its files: the kernel, NVIDIA's module and devices, the container. */
#pragma once

#include "system/root.h"

struct machine *describe_machine(struct root *root, const char *glibc_version) NONNULL_RESULT;
bool has_kernel_module(void);
/* Opens the GPU's device nodes, and records those that fail. That can wake the GPU, so call it only
 * after something has gone wrong. */
void check_device_access(struct root *root, struct machine *machine);
/* The names of the interfaces that have an IP address. */
string_list network_interfaces(void);
