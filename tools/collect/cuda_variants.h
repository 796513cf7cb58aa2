/* A package may ship one library for each CUDA release, as bitsandbytes does, and load one. */
#ifndef COLLECT_CUDA_VARIANTS_H
#define COLLECT_CUDA_VARIANTS_H

#include "model/python.h"

/* The paths, without the variants that the package would pass over in this environment. */
string_list chosen_variants(string_list paths, const struct python_environment *python);

#endif
