/* Adds the loads that a framework's own code makes, which no ELF header shows. */
#pragma once

#include "knowledge/frameworks.h"
#include "model/snapshot.h"
#include "system/root.h"

/* Adds what importing the framework loads, since that happens before any extension of it loads.
 * If `framework` is NULL, only the directories of NVIDIA's wheels are added to the search. */
void assume_import(struct root *root, struct process_group *group, request_list *script,
                   const struct framework_kind *framework);
/* The framework whose dlopen calls come from that file once it uses a GPU; or NULL. */
const struct framework_kind *framework_opening_from(const char *path);
/* Adds those dlopen calls, if `path` is such a file. */
void add_late_opens(const struct python_environment *python, request_list *script,
                    const char *path);
