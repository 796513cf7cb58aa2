/* What installs packages into an environment, and what would undo that. */
#ifndef SYSTEM_PYTHON_INSTALLER_H
#define SYSTEM_PYTHON_INSTALLER_H

#include "model/snapshot.h"
#include "system/root.h"

void find_installer(struct root *root, struct python_environment *python,
                    const struct process_group *group);
/* The Python that made a venv, or NULL. */
const char *base_prefix_of(struct root *root, const struct python_environment *python);

#endif
