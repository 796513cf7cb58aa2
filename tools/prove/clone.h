/* A throw-away copy of a venv or conda prefix. It shares no file with the original, since a
 * write through a link would change both. There is at most one at a time. */
#ifndef PROVE_CLONE_H
#define PROVE_CLONE_H

#include "model/python.h"

/* The clone's prefix; or NULL, with the reason in `error`. */
const char *make_clone(const struct python_environment *python, const char **error);
/* For a name directly under the prefix. */
bool is_part_of_environment(const struct python_environment *python, const char *name);
/* Returns once it is gone. Safe in a signal handler. If we die without it, the clone goes too. */
void remove_clone(void);

#endif
