/* Reads pyvenv.cfg, the file that makes a directory a venv. */
#pragma once

#include "system/root.h"

/* Its text, after a newline so that every line follows one; NULL if the prefix is no venv. */
const char *pyvenv_text(struct root *root, const char *prefix);
/* The value of one key, or NULL. */
const char *pyvenv_value(struct root *root, const char *prefix, const char *key);
/* The prefix of the Python that made the venv, or NULL. */
const char *base_prefix_of(struct root *root, const struct python_environment *python);
