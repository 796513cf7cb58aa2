/* The architecture of an NVIDIA GPU, from the name of its model. */
#pragma once

#include "base/text.h"

struct gpu_model {
    long capability; /* 90 for 9.0 */
    const char *pattern;
};

/* Each pattern finds its models in any text. Where several match one name, the first row counts. */
extern const struct gpu_model gpu_models[];
extern const size_t gpu_model_count;

/* 0 if the name is not in the table. */
long capability_of_model(const char *name);
