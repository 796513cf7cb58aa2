/* Reads the CUDA release that a name is tagged with, as in "nvidia-cudnn-cu12", "2.6.0+cu124",
 * "cupy-cuda12x", "libcudnn9-cuda-12" or "libbitsandbytes_cuda118.so". All take NULL. */
#pragma once

#include "base/text.h"

/* "12.4", or "12" if the tag has only the major; NULL if the name has no tag. */
const char *cuda_in_name(const char *name);
int cuda_major_in_name(const char *name); /* 0 if the name has no tag */
/* "nvidia-cudnn" for "nvidia-cudnn-cu12". */
const char *without_cuda_tag(const char *name);
