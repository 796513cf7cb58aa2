/* Which requirements of the installed packages are unmet in a way that affects CUDA. */
#pragma once

#include "model/symptom.h"

bool affects_cuda(const struct dependency *need);
/* True if the installed version is below the one that is required. */
bool is_behind(const struct dependency *need);
/* The conflict of a requirement whose installed version is wrong. */
const struct conflict *version_conflict(const struct process_group *group,
                                        const struct dependency *need) NONNULL_RESULT;
/* NULL if the requirement is met, or does not affect CUDA. */
const struct conflict *conflict_in(const struct process_group *group,
                                   const struct dependency *need);
/* The error's main line, if the error shows the conflict; or NULL. */
const char *line_with_conflict(const struct conflict *conflict, const struct failure *failure);
