/* The compilers on disk, and the files that builds need. No tree is walked. */
#ifndef SYSTEM_FIND_COMPILERS_H
#define SYSTEM_FIND_COMPILERS_H

#include "knowledge/build_tools.h"
#include "model/snapshot.h"
#include "system/root.h"

/* The program that a framework would run under these variables, or NULL if that does not exist. */
const char *pick_tool(struct root *root, const struct tool_kind *kind, variable_list variables,
                      const char *directory);
/* With the `rule` that leads to it under these variables. */
struct library *describe_tool(struct root *root, const char *path, variable_list variables,
                              const char *directory) NONNULL_RESULT;
/* Of a tool, a header, libdevice, or a library in any version. */
library_list find_toolchain_files(struct root *root, const struct process_group *group,
                                  const char *name);
/* Where that Python keeps its own header, whether or not it is installed; NULL if unknown. */
const char *python_header_path(struct root *root, const struct python_environment *python);

#endif
