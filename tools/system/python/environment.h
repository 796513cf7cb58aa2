/* Describes a Python environment from its files. No Python is run. */
#pragma once

#include "system/root.h"

/* NULL if the directory is not a venv or a conda prefix, and has no site-packages. */
struct python_environment *python_environment_at(struct root *root, const char *prefix);
/* Adds the packages, frameworks and installer to group->python, if there is one. */
void inspect_python_environment(struct root *root, struct process_group *group);
/* Where `pip install --user` installs, or NULL. */
const char *python_user_base(variable_list variables);
