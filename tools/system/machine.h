/* The machine's state, from files alone. */
#ifndef SYSTEM_MACHINE_H
#define SYSTEM_MACHINE_H

#include "model/snapshot.h"

struct machine *describe_machine(const char *glibc_version) NONNULL_RESULT;
/* Opens the GPU's device nodes, which can wake it; so only where something has gone wrong. */
void try_devices(struct machine *machine);
/* The roots of CUDA toolkits that the variables name, those beside them, and the usual ones. */
string_list toolkit_roots(variable_list variables);

#endif
