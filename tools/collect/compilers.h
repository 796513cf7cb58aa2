/* The compilers that a run started or sought, and what else it might have compiled with. */
#ifndef COLLECT_COMPILERS_H
#define COLLECT_COMPILERS_H

#include "system/root.h"
#include "trace/processes.h"

/* An exec of a tool, or of whatever CC or CXX names. */
bool seeks_tool(const struct process_group *group, const struct request *request);
/* In the order of their first start. Of a run that did not fail, only ptxas is judged. */
library_list tools_run(struct root *root, const struct trace *trace, bool has_failed);
/* Adds none unless the run failed, and a build had trouble. */
void add_toolchains(struct root *root, struct snapshot *snapshot);

#endif
