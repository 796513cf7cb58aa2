/* What activating a conda environment does to LD_LIBRARY_PATH. No script is run. */
#ifndef SYSTEM_PYTHON_CONDA_ACTIVATION_H
#define SYSTEM_PYTHON_CONDA_ACTIVATION_H

#include "model/snapshot.h"
#include "system/root.h"

struct activation {
    const char *script; /* the last that sets the variable; NULL if none does */
    const char *value;  /* NULL if only a shell could tell */
};

struct activation conda_activation_of(struct root *root, const char *prefix,
                                      variable_list variables);

#endif
