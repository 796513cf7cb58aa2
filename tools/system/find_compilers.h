/* Finds compilers, their toolkits, and the files that they need. No directory tree is walked. */
#pragma once

#include "system/root.h"

/* The program that a framework would run under these variables, or NULL if that does not exist. */
const char *pick_tool(struct root *root, const struct tool_kind *kind, variable_list variables,
                      const char *directory);
/* Like describe_library, and also sets what would make a build pick this tool. */
struct library *describe_tool(struct root *root, const char *path, variable_list variables,
                              const char *directory) NONNULL_RESULT;
/* The copies of a tool, a header, libdevice, or a CUDA library in any version. */
library_list find_toolchain_files(struct root *root, const struct process_group *group,
                                  const char *name);
/* Where that Python's Python.h belongs, even if it is not installed; NULL if unknown. */
const char *python_header_path(struct root *root, const struct python_environment *python);
/* The real paths of the CUDA toolkits: those of the variables, their siblings, and the usual. */
string_list find_toolkits(struct root *root, variable_list variables);
