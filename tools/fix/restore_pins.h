/* Fixes for an installed package: restore its pinned version, upgrade it, or reinstall it. */
#pragma once

#include "model/finding.h"

/* Advises upgrading the library's package. `at_least` may be NULL. */
void advise_upgrading(struct finding *finding, const struct library *library, const char *at_least);
/* Advises meeting these dependencies, which are all of one package. */
void advise_restoring(struct finding *finding, dependency_list unmet);
/* NULL where no package owns the file, or no index is known to have that build. */
struct fix *reinstall_fix(const struct process_group *group, const struct library *file,
                          const struct package *package);
/* For a conda package that pip has installed over. */
struct fix *restore_conda_fix(const struct distribution *replaced) NONNULL_RESULT;
/* Changes the package with the installer that brought it, and keeps the installed PyTorch. NULL for
 * one from a URL. */
struct fix *change_package_fix(const struct process_group *group,
                               const struct distribution *package, const char *specifier);
/* The same, to any later release. */
struct fix *upgrade_package_fix(const struct process_group *group,
                                const struct distribution *package);
/* "torch==2.6.0", which keeps an installer from changing it or its pins. */
const char *exact_pin(const struct framework *framework) NONNULL_RESULT;
/* If a framework requires the missing wheel of one of the sonames, advises installing all the
 * wheels that it lacks, and returns true. */
bool advise_pinned_wheels(struct finding *finding, string_list sonames);
/* The dependency's specification, narrowed to what the other packages and the GPU allow. */
const char *bounded_specification(const struct process_group *group,
                                  const struct dependency *dependency) NONNULL_RESULT;
