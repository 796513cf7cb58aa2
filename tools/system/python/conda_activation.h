/* Works out, from its scripts, what activating a conda environment does to LD_LIBRARY_PATH. */
#pragma once

#include "model/snapshot.h"
#include "system/root.h"

struct activation {
    const char *script; /* the last script that sets the variable, or NULL */
    const char *value;  /* NULL if the scripts are too complex to evaluate */
};

struct activation conda_activation_of(struct root *root, const char *prefix,
                                      variable_list variables);
