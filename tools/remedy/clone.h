/* A throw-away copy of a venv or conda prefix, made of links. There is at most one at a time. */
#ifndef REMEDY_CLONE_H
#define REMEDY_CLONE_H

#include "model/python.h"

/* The clone's prefix; or NULL, with the reason in `error`. */
const char *make_clone(const struct python_environment *python, const char **error);
/* Returns once it is gone. Safe in a signal handler. If we die without it, the clone goes too. */
void remove_clone(void);

#endif
