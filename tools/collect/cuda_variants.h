/* A package may ship one library for each CUDA release, as bitsandbytes does, and load one. */
#pragma once

#include "model/snapshot.h"

/* Returns the paths without those variants that the package would not load in the group's Python
 * environment. The choice is made here to bound the I/O, since each variant brings in a whole CUDA
 * release. The others go into the group's `skipped_variants`. */
string_list chosen_variants(string_list paths, struct process_group *group);
