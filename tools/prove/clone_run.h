/* Installs package fixes into a clone of the environment, and redirects a rerun into it. */
#pragma once

#include "launch/launch.h"
#include "model/fix.h"
#include "prove/clone.h"

struct clone_run {
    const struct file_list *real_files; /* from before the first clone was made */
    const struct process_group *group;  /* whose environment is cloned */
    const char *clone;            /* NULL until it is needed, and after a step is taken back */
    LIST(const struct fix) steps; /* the fixes that are installed in it */
    const char *typed;            /* as in struct launch */
    bool is_quiet, was_interrupted;
};

const char *why_clone_cannot_try(const struct clone_run *clone_run,
                                 const struct process_group *group, const struct fix *fix);
/* Returns NULL and adds the fix to `steps`, or returns what went wrong. */
const char *install_in_clone(struct clone_run *clone_run, const struct process_group *group,
                             const struct fix *fix);
/* Drops the last step, and the clone; the next use makes a new one with the other steps. */
void take_back_step(struct clone_run *clone_run);
/* Changes the request so that it runs in the clone. Returns NULL, or why there is no clone. */
const char *move_to_clone(struct clone_run *clone_run, struct launch *request);
bool ran_in_clone(const struct clone_run *clone_run, const struct snapshot *snapshot);
/* The snapshot that the real environment would give after the same steps. */
struct snapshot *as_if_real(const struct clone_run *clone_run, const struct snapshot *seen);
