/* Collects the build tools that a run started or looked for, and the others on the machine. */
#pragma once

#include "system/root.h"
#include "trace/processes.h"

/* True for an exec of a build tool, or of whatever CC or CXX names. */
bool seeks_tool(const struct process_group *group, const struct request *request);
/* The tools that ran, in the order of their first start. If the run did not fail, only ptxas. */
library_list tools_run(struct root *root, const struct trace *trace, bool has_failed);
/* Fills in the groups' `toolchain`, if the run failed and a compilation had trouble. */
void add_toolchains(struct root *root, struct snapshot *snapshot);
