/* Asks the user's own installer, in the clone, which releases of a package it could install. */
#pragma once

#include "prove/clone_run.h"

struct listed_releases {
    string_list versions;
    const char *limit; /* which releases are missing from the list, and why; NULL if none is */
};

struct listed_releases list_releases(struct clone_run *clone_run, const struct process_group *group,
                                     const struct installed_package *package);
