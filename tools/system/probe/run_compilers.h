/* Runs compilers, to get their versions or to try a small build. Each runs in a child with a time
 * limit, and builds in a temporary directory. */
#pragma once

#include "base/child.h"
#include "model/fix.h"
#include "system/root.h"

/* The version in the output of `TOOL --version`, or NULL. Each tool is run only once. */
const char *ask_version(struct root *root, const struct process_group *group, const char *tool);
/* Starts the child for a later ask_version. */
struct child start_asking_version(struct root *root, const struct process_group *group,
                                  const char *tool);
/* Asks each compiler whose file did not show its version, unless another user could replace it. */
void probe_tool_versions(struct root *root, const struct process_group *group, library_list tools);
/* NULL if the build works with these changes to the group's variables; otherwise why not. */
const char *probe_build(struct root *root, const struct process_group *group, variable_list changes,
                        const struct test_build *build);
/* If that Python has a package that compiles at run time, tries such a build, and adds the
 * `toolchain` step to the verification. Unless `is_needed`, a failure counts as skipped. */
void probe_toolchain(struct root *root, struct process_group *group,
                     const struct python_environment *python, bool is_needed);
