/* The roles of the recorded environment variables. The table is include/cudatrace/variables.h. */
#pragma once

#include "base/text.h"

enum variable_role {
    ROLE_LOADING = 1 << 0,      /* shown at the top of a report */
    ROLE_TUNING = 1 << 1,       /* shown with the environment */
    ROLE_LIKELY_CAUSE = 1 << 2, /* `diff` ranks a change of it high */
    ROLE_LOCATION = 1 << 3,     /* differs between users and installs, so `diff` ignores it */
    ROLE_PRIVATE = 1 << 4,      /* left out of a redacted bundle */
    ROLE_PROBE = 1 << 5,        /* passed on to every probe */
    ROLE_COMPILE = 1 << 6,      /* passed on to a trial compile */
    ROLE_FIXABLE = 1 << 7,      /* a fix may change it, so we note which script set it */
    ROLE_PATH_LIST = 1 << 8,    /* its entries are separated by colons */

    ROLE_RANK = 1 << 9,         /* the number of a process in its launch */
    ROLE_LAUNCH = 1 << 10,      /* names one launch of a set of ranks */
    ROLE_JOB = 1 << 11,         /* names a scheduler's job; all tasks of an array are one job */
    ROLE_TASK = 1 << 12,        /* names a task of a job array */
    ROLE_STEP = 1 << 13,        /* names a step of a job */
    ROLE_SCHEDULER = 1 << 14,   /* set where a scheduler hands out the GPUs */
    ROLE_LAUNCH_SIZE = 1 << 15, /* how many ranks a launch has */
    ROLE_LOCAL_SIZE = 1 << 16,  /* how many of them are on this host */
};

/* True if the variable has any of the roles. */
bool has_role(const char *name, unsigned roles);
/* The names of all such variables in the table's order, separated by spaces. */
const char *variables_with(unsigned roles) NONNULL_RESULT;
/* True if a trace records the variable. */
bool is_traced_variable(const char *name);
/* True if the name begins as those of the loader, Python, CUDA, a compiler or a framework do. */
bool has_stack_prefix(const char *name);
/* True for what a scheduler, a launcher, a container's runtime or cudatrace sets for a job. */
bool is_set_by_launcher(const char *name);
/* True if a change to the variable could give the program a GPU, or a share of one, that is not its
 * own. */
bool limits_gpus(const char *name);
