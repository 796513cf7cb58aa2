/* Python environments and their frameworks, from files alone: nothing is imported. */
#ifndef SYSTEM_PYTHON_ENVIRONMENT_H
#define SYSTEM_PYTHON_ENVIRONMENT_H

#include "model/snapshot.h"
#include "system/root.h"

/* NULL if the directory is neither a venv nor a conda prefix, nor holds a site-packages. */
struct python_environment *python_environment_at(struct root *root, const char *prefix);
/* `launched_as` is the interpreter's path before links were resolved, which tells a venv. */
struct python_environment *python_environment_of_group(struct root *root,
                                                       const struct process_group *group,
                                                       const char *launched_as);
/* Lists the installed frameworks, and marks those that the group used. */
void inspect_python_environment(struct root *root, struct process_group *group);
/* The one that the group's variables select, or NULL. */
struct python_environment *active_environment(struct root *root, const struct process_group *group);

#endif
