/* Fixes for a framework from conda, whose solver chooses the builds. */
#pragma once

#include "model/finding.h"

/* Advises a CUDA build that suits the driver and the GPU. */
void advise_conda_build(struct finding *finding, const struct framework *framework);
/* Installs conda's builds of these companions, and removes pip's. */
struct fix *conda_companions_fix(const struct process_group *group,
                                 const struct framework *framework,
                                 dependency_list stale) NONNULL_RESULT;
