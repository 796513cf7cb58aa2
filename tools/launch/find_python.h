/* Finds the Python that the user means, and the variables to run it with. */
#pragma once

#include "model/python.h"
#include "system/root.h"

struct interpreter {
    struct python_environment *python; /* NULL if this machine has no Python at all */
    const char *path;
    string_list import_path; /* sys.path */
    string_list environment; /* NAME=VALUE, as after activating `python` */
};

/* `operand` is an environment, a project, a python executable, or NULL for the default. */
struct interpreter find_interpreter(struct root *root, const char *operand);
