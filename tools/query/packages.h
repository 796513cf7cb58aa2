/* What several rules ask of the installed packages. All give NULL where there is no environment. */
#ifndef QUERY_PACKAGES_H
#define QUERY_PACKAGES_H

#include "knowledge/frameworks.h"
#include "model/symptom.h"

const struct distribution *distribution_owning(const struct process_group *group,
                                               const struct library *file);
const struct distribution *distribution_of(const struct process_group *group,
                                           const struct framework *framework);
/* The framework that the package is part of. */
const struct framework *framework_of_package(const struct process_group *group,
                                             const struct distribution *package);
/* "torchvision 0.21.0" */
const char *distribution_text(const struct distribution *package) NONNULL_RESULT;
const char *framework_text(const struct framework *framework) NONNULL_RESULT;
/* One package, or two parts of one framework. */
bool are_in_same_framework(const struct distribution *left, const struct distribution *right);
/* Of a package that is built on a framework, for that framework. */
bool is_dependency_on_framework(const struct dependency *need);

/* In this process, which an audit has one of for each package. */
bool is_framework_loaded(const struct process_group *group, const struct framework *framework);
bool is_in_use(const struct process_group *group, const struct distribution *package);

/* The cuDNN that it was built with; it refuses one of a lower minor release. */
const char *cudnn_of(const struct process_group *group, const struct framework *framework);
/* Another package's need, which no version that meets this one would meet. */
const struct dependency *conflicting_dependency(const struct process_group *group,
                                                const struct dependency *need);
/* Of `by`, for a package as pip or conda would be asked for it. */
const struct dependency *dependency_on(const struct process_group *group,
                                       const struct distribution *by, const char *specification,
                                       bool is_conda) NONNULL_RESULT;

/* "nvidia-nccl-cu13==2.32.3", if a framework requires the wheel with that file, and it is not
 * installed. */
const char *missing_requirement_for(const struct process_group *group, const char *soname);
const struct framework *framework_lacking_wheel(const struct process_group *group,
                                                const char *soname);
const struct framework *installed_framework(const struct process_group *group,
                                            const struct framework_kind *kind);
/* The one that the requester, or the file that was opened, is part of. */
const struct framework *framework_of_symptom(const struct symptom *symptom);
bool is_about_framework_library(const struct symptom *symptom);
/* True if it holds NVIDIA's wheels at exact versions. */
bool pins_wheels(const struct process_group *group, const struct framework *framework);
/* Another framework that does, or NULL. */
const struct framework *other_pinning_framework(const struct process_group *group,
                                                const struct framework *framework);
/* NVIDIA's wheels stay behind when a framework changes its build, and nothing then loads them. */
bool audits_only_nvidia_wheels(const struct process_group *group);

#endif
