/* How tools, programs and people state the facts of a machine. The rows are in pasted_facts.def. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Each named capture of the pattern is a fact:
 *   name, version, build   an installed package, and conda's build string for it
 *   driver, driver_cuda    the driver's version, and the newest CUDA that it supports
 *   driver_api             the same CUDA as a number, such as 12040
 *   gpu, capability, sm    a GPU's model, and its architecture as "8.9" or as "89"
 *   nvcc, cuda, cudnn      the compiler's release; a CUDA or cuDNN that is said to be installed
 *   torch_cuda             the CUDA that PyTorch was built for, or a word for none
 *   python, prefix         Python's version, and the directory of its environment
 *   os, kernel, glibc      the system
 *   file                   the path of a CUDA library that exists
 *   variable, value        an environment variable
 * The rest count by being there:
 *   nvml                   the driver answered a tool such as nvidia-smi
 *   available              a program saw a GPU through CUDA
 *   all_packages           the text lists every installed package
 *   torch_packages         it lists all that have "torch" in their name
 *   cpu_torch, cpu_jax, cpu_onnxruntime    that framework said that it has no CUDA
 *   container              the program ran in one */
struct fact_row {
    const char *source; /* what a report calls it; NULL if people write it so, and may be wrong */
    const char *pattern;
};

/* Where two rows give one fact, the earlier row counts. */
extern const struct fact_row fact_rows[];
extern const size_t fact_row_count;

struct vendor_row {
    const char *vendor;  /* NULL in the row for a machine that only has none of NVIDIA's */
    const char *backend; /* what programs use there in place of CUDA */
    const char *pattern; /* names a model, or that vendor's own software at work */
    const char *mention; /* people also write this of a machine that is not theirs */
};

/* The signs of a GPU that is not NVIDIA's. */
extern const struct vendor_row vendor_rows[];
extern const size_t vendor_row_count;

#define PATTERN(name, text) extern const char name[];
#include "knowledge/tickets.def"
#undef PATTERN
