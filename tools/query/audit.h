/* Examines the packages that a Python error passed through or names, as they were collected. */
#pragma once

#include "model/audit.h"

/* NULL if the error is not Python's, is the program's own, or has nothing to do with the GPU stack.
 * Unless `may_eliminate`, only a fault that the error points at is looked for. */
const struct audit *audit_of_failure(const struct process_group *group,
                                     const struct failure *failure, bool may_eliminate);
bool has_found_fault(const struct audit *audit);
/* The package that has the frame's file, or NULL. The user's own files are in none. */
const struct distribution *distribution_of_frame(const struct process_group *group,
                                                 const struct frame *frame);
/* True for a GPU package, and for one that can require one. */
bool uses_gpu_stack(const struct distribution *package);

/* The steps of audit_of_failure that have a file of their own. */
/* absent_module.c */
/* What the error says is missing, or else an import that the failing code did without. */
const struct failed_lookup *module_sought(const struct python_environment *python,
                                          const struct failure *failure);
void find_absent_module(const struct python_environment *python, struct audit *audit);

/* api_mismatch.c */
/* The release of the package that, as the error says, removed what was used; or NULL. */
const char *removing_release(const struct failure *failure, const struct distribution *package);
const struct api_mismatch *api_mismatch(const struct process_group *group,
                                        const struct audit *audit);

/* meant_python.c */
bool is_module_absent(const struct python_environment *python, const char *module);
const struct other_python *meant_python(const struct process_group *group,
                                        const struct audit *audit, bool lacks_module);

/* shadowing.c */
/* NULL unless a copy that comes before the environment's sites hides a different one. */
const struct shadowing *shadowing_of_module(const struct python_environment *python,
                                            const char *module);
/* The shadowing without which the requirement would be met, or would not be there; or NULL. */
const struct shadowing *shadowing_behind_pin(const struct python_environment *python,
                                             const struct dependency *need);
/* Call this last: it goes by the other faults that the audit has. */
const struct shadowing *shadowing_behind_error(const struct process_group *group,
                                               const struct audit *audit);
