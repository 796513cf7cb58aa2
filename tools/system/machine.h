/* The machine's state, from files alone. */
#ifndef SYSTEM_MACHINE_H
#define SYSTEM_MACHINE_H

#include "model/snapshot.h"
#include "system/root.h"

struct machine *describe_machine(struct root *root, const char *glibc_version) NONNULL_RESULT;
bool has_kernel_module(void);
/* Opens the GPU's device nodes, which can wake it; so only where something has gone wrong. */
void check_device_access(struct root *root, struct machine *machine);
/* The roots of CUDA toolkits that the variables name, those beside them, and the usual ones. */
string_list find_toolkits(struct root *root, variable_list variables);
/* Those that have an IP address. */
string_list network_interfaces(void);

#endif
