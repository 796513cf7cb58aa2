/* Finding Python environments: a project's, the one that the user means, and those of an image. */
#ifndef SYSTEM_PYTHON_FIND_ENVIRONMENT_H
#define SYSTEM_PYTHON_FIND_ENVIRONMENT_H

#include "model/snapshot.h"
#include "system/root.h"

/* The directory is an environment, or a project that has one. NULL, with the reason, if neither. */
struct python_environment *environment_for_directory(struct root *root, const char *directory,
                                                     const char **error);
/* The active one, or that of the project around the working directory; or NULL. */
struct python_environment *default_python_environment(struct root *root);
/* Their prefixes. */
string_list environments_in_image(struct root *root);

#endif
