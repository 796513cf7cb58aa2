/* The installed packages that have to do with the GPU, and what they declare. */
#ifndef SYSTEM_PYTHON_GPU_PACKAGES_H
#define SYSTEM_PYTHON_GPU_PACKAGES_H

#include "model/python.h"
#include "system/root.h"

/* `sites` are in the order of the import path. */
void find_distributions(struct root *root, struct python_environment *python, string_list sites);

#endif
