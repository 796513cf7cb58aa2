/* Selects the installed packages that have to do with the GPU or with a version conflict, and reads
 * their requirements. */
#pragma once

#include "model/python.h"
#include "system/root.h"

/* Fills in python->distributions. `sites` are in the order of the import path. */
void find_distributions(struct root *root, struct python_environment *python, string_list sites);
