/* Which build of a framework suits this driver, GPU, Python and the packages beside it. */
#ifndef DIAGNOSE_FITTING_H
#define DIAGNOSE_FITTING_H

#include "knowledge/builds.h"
#include "model/snapshot.h"

/* With none of these, the installed release wins, and after it the newest. */
struct wish {
    const char *version;
    int cuda_major;
    bool is_nearest; /* the next release up, or else the next one down */
    bool needs_usual_index;
    bool may_move_dependents; /* which pin the installed release */
};

/* Never the installed build. NULL if the tables have none. */
const struct build *fitting_build(const struct process_group *group,
                                  const struct framework *framework, struct wish wish);
/* The CUDA that the driver supports, or NULL. */
const char *driver_level(const struct process_group *group);
gpu_list gpus_of(const struct process_group *group);
/* 0 if no GPU is known. */
long oldest_gpu(const struct process_group *group);
bool is_too_new_for_driver(const struct process_group *group, const struct framework *framework);
/* The driver cannot run its CUDA, or that has dropped the GPU. */
bool must_change(const struct process_group *group, const struct framework *framework);
/* True if it holds NVIDIA's wheels at exact versions. */
bool pins_wheels(const struct process_group *group, const struct framework *framework);
/* Another framework that does, or NULL. */
const struct framework *other_that_pins(const struct process_group *group,
                                        const struct framework *framework);

#endif
