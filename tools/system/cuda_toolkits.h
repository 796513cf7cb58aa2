/* Finds the CUDA toolkits that are installed. */
#pragma once

#include "system/root.h"

/* The real paths of those that the variables lead to, of their siblings, and of the usual ones. */
string_list find_toolkits(struct root *root, variable_list variables);
