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
