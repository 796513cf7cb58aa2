/* Which build of a framework suits this driver, GPU, Python and the packages beside it. */
#ifndef FIX_CHOOSE_BUILD_H
#define FIX_CHOOSE_BUILD_H

#include "knowledge/framework_builds.h"
#include "model/snapshot.h"

/* With none of these, the installed release wins, and after it the newest. */
struct build_constraints {
    const char *version;
    int cuda_major;
    bool is_nearest; /* the next release up, or else the next one down */
    bool needs_usual_index;
    bool may_move_dependents; /* which pin the installed release */
};

/* Never the installed build. NULL if the tables have none. */
const struct framework_build *fitting_build(const struct process_group *group,
                                            const struct framework *framework,
                                            struct build_constraints constraints);
/* The driver cannot run its CUDA, or that has dropped the GPU. */
bool cannot_run_here(const struct process_group *group, const struct framework *framework);

#endif
