/* Finds the tool that installs packages into an environment (pip, uv or conda), and the project
 * whose lock file would undo such an install. */
#pragma once

#include "model/snapshot.h"
#include "system/root.h"

void find_installer(struct root *root, struct python_environment *python,
                    const struct process_group *group);
