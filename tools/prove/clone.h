/* A throw-away copy of a venv or conda prefix. It shares no file with the original, since a
 * write through a link would change both. There is at most one at a time. */
#pragma once

#include "model/python.h"

/* The clone's prefix; or NULL, with the reason in `error`. */
const char *make_clone(const struct python_environment *python, const char **error);
/* True if the clone takes this entry of the prefix's top directory. */
bool is_part_of_environment(const struct python_environment *python, const char *name);
/* Returns once the clone is gone. Safe in a signal handler. The clone is also removed if we die. */
void remove_clone(void);
