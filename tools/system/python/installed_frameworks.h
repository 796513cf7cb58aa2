/* Finds the frameworks that are installed, and which CUDA each was built for. */
#pragma once

#include "system/root.h"

/* Fills in group->python->frameworks. Call find_distributions first. */
void find_installed_frameworks(struct root *root, struct process_group *group, string_list sites);
