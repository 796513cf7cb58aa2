/* Questions about the installed Python packages. All accept a group without an environment. */
#pragma once

#include "knowledge/frameworks.h"
#include "model/symptom.h"

const struct distribution *distribution_owning(const struct process_group *group,
                                               const struct library *file);
/* The framework that the package is part of. */
const struct framework *framework_of_package(const struct process_group *group,
                                             const struct distribution *package);
/* "torchvision 0.21.0" */
const char *distribution_text(const struct distribution *package) NONNULL_RESULT;
const char *framework_text(const struct framework *framework) NONNULL_RESULT;
/* True also if the two are one package. */
bool are_in_same_framework(const struct distribution *left, const struct distribution *right);
/* True for a dependency such as torchvision's on torch, but not for jax's on jaxlib. */
bool is_dependency_on_framework(const struct dependency *dependency);

/* True for the group of an audit that is about the whole environment, and opens no package. */
bool stands_for_environment(const struct process_group *group);
/* An audit has a group for each package, and counts a framework as loaded only in its own. */
bool is_framework_loaded(const struct process_group *group, const struct framework *framework);
bool is_in_use(const struct process_group *group, const struct distribution *package);

framework_list frameworks_in(const struct process_group *group);
/* What the framework's own packages require. */
dependency_list dependencies_of(const struct process_group *group,
                                const struct framework *framework);
/* The cuDNN that the framework was built with. It refuses an older minor release. */
const char *cudnn_of(const struct process_group *group, const struct framework *framework);
/* Another package's dependency that would break if this one were met, or NULL. */
const struct dependency *conflicting_dependency(const struct process_group *group,
                                                const struct dependency *dependency);
/* A dependency of `by` that no package declares, from a specification such as "name>=1". */
const struct dependency *dependency_on(const struct process_group *group,
                                       const struct distribution *by, const char *specification,
                                       bool is_conda) NONNULL_RESULT;

/* If a framework requires the wheel with this soname and it is not installed: the requirement, such
 * as "nvidia-nccl-cu13==2.32.3", and the framework. */
const char *missing_requirement_for(const struct process_group *group, const char *soname);
const struct framework *framework_lacking_wheel(const struct process_group *group,
                                                const char *soname);
const struct framework *installed_framework(const struct process_group *group,
                                            const struct framework_kind *kind);
/* The framework that has the requesting file, or else the file that was opened. */
const struct framework *framework_of_symptom(const struct symptom *symptom);
bool is_about_framework_library(const struct symptom *symptom);
/* conda's PyTorch, if pip's wheel of a companion lacks a part of it or of CUDA; or NULL. */
const struct framework *conda_framework_under_wheel(const struct symptom *symptom);
/* True if the framework always requires NVIDIA's wheels, at exact versions. */
bool pins_wheels(const struct process_group *group, const struct framework *framework);
/* Another installed framework for which pins_wheels holds, or NULL. */
const struct framework *other_pinning_framework(const struct process_group *group,
                                                const struct framework *framework);
/* NVIDIA's wheels stay behind when a framework changes its build, and nothing then loads them. */
bool audits_only_nvidia_wheels(const struct process_group *group);
/* True for a variable of the loader, Python, CUDA or a GPU package, going by how its name begins.
 */
bool is_stack_variable(const char *name);
