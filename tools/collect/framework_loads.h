/* What a framework loads by its own code, which no ELF header shows. */
#ifndef COLLECT_FRAMEWORK_LOADS_H
#define COLLECT_FRAMEWORK_LOADS_H

#include "knowledge/frameworks.h"
#include "model/snapshot.h"
#include "system/root.h"

/* What importing it loads: an extension is never the first thing in its process. With no
 * framework, only NVIDIA's wheels come into reach. */
void assume_import(struct root *root, struct process_group *group, request_list *script,
                   const struct framework_kind *framework);
/* The framework for which that file opens libraries once it uses a GPU, or NULL. */
const struct framework_kind *framework_opening_from(const char *path);
void add_late_opens(const struct python_environment *python, request_list *script,
                    const char *path);

#endif
