/* The libraries that a snapshot's processes loaded, each file once. */
#pragma once

#include "model/snapshot.h"

library_list distinct_libraries(const struct snapshot *snapshot);
/* CUDA's own libraries, and the program or checked files if they have device code. */
library_list distinct_cuda_libraries(const struct snapshot *snapshot);
/* The first of several that tie; NULL if there is no group. */
const struct process_group *group_with_most_libraries(const struct snapshot *snapshot);
