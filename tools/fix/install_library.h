/* Fixes that install a missing library, with pip, conda or the system's package manager. */
#pragma once

#include "model/finding.h"
#include "query/gpu.h"

/* Advises installing these CUDA libraries. `cuda` is a release or a major, or NULL if unknown. */
void advise_installing(struct finding *finding, string_list sonames, const char *cuda);
/* `of_debian` and `of_others` are the packages' names for apt, and for the other managers. */
void advise_system_package(struct finding *finding, const char *of_debian, const char *of_others,
                           const char *what);
/* Installs conda packages into a new prefix, outside the user's environment. */
struct fix *new_prefix_fix(string_list packages) NONNULL_RESULT;
/* Installs NVIDIA's wheels outside the user's environment, and puts them on the search path. */
struct fix *own_directory_fix(const struct process_group *group, string_list wheels,
                              int cuda_major) NONNULL_RESULT;
/* Where a wheel puts its libraries, below the directory that it is installed into. */
const char *directory_in_wheel(const struct process_group *group, const char *wheel, int major);
