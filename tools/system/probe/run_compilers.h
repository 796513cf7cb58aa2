/* Runs compilers, each in a child with a time limit, in a directory that is then removed. */
#ifndef SYSTEM_PROBE_RUN_COMPILERS_H
#define SYSTEM_PROBE_RUN_COMPILERS_H

#include "base/child.h"
#include "model/fix.h"
#include "system/root.h"

struct child start_asking_version(const struct process_group *group, const struct library *tool);
/* NULL if the answer has none. */
const char *finish_asking_version(struct child child);
/* Asks the compilers whose files did not tell. One that another user could replace is not run. */
void probe_tool_versions(struct root *root, const struct process_group *group, library_list tools);
/* NULL if the build works with these changes to the group's variables; otherwise why not. */
const char *probe_build(struct root *root, const struct process_group *group, variable_list changes,
                        const struct test_build *build);
/* Adds the `toolchain` step, if that Python has a package that compiles as it runs. Unless
 * the toolchain `is_needed`, a build that fails only skips the step. */
void probe_toolchain(struct root *root, struct process_group *group,
                     const struct python_environment *python, bool is_needed);

#endif
