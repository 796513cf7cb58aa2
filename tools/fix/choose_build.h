/* Chooses the framework build that suits the driver, the GPU, Python and the other packages. */
#pragma once

#include "knowledge/framework_builds.h"
#include "query/gpu.h"
#include "query/packages.h"

/* By default, another build of the installed release is preferred, and then the newest. */
struct build_constraints {
    const char *version; /* NULL compares equal to every release */
    int cuda_major;
    bool is_nearest;            /* prefer the next newer release, and then the next older one */
    bool needs_usual_index;     /* only builds on pip's default index */
    bool may_move_dependents;   /* packages that pin the installed release may be changed too */
    const char *specifier;      /* the release must meet it; may be NULL */
    const char *with_companion; /* this package must have a release for it; may be NULL */
};

/* The best build other than the installed one; NULL if the tables have none that fits. */
const struct framework_build *fitting_build(const struct process_group *group,
                                            const struct framework *framework,
                                            struct build_constraints constraints);
/* True if the framework's CUDA is too new for the driver, or has dropped the GPU. */
bool cannot_run_here(const struct process_group *group, const struct framework *framework);
/* True if this is another package's dependency on the framework, and the build does not meet it. */
bool excludes_build(const struct process_group *group, const struct dependency *dependency,
                    const struct framework *framework, const struct framework_build *build);
