/* Trying package fixes on a clone. Outside this file, every path is the real environment's. */
#ifndef PROVE_CLONE_RUN_H
#define PROVE_CLONE_RUN_H

#include "launch/launch.h"
#include "model/fix.h"
#include "prove/changed_files.h"

struct clone_run {
    const struct file_list *real_files; /* from before the first clone was made */
    const struct process_group *group;  /* whose environment is cloned */
    const char *clone;            /* NULL until it is needed, and after a step is taken back */
    LIST(const struct fix) steps; /* that the clone has had */
    const char *typed;            /* as in struct launch */
    bool is_quiet, was_interrupted;
};

/* NULL if the fix can be tried. */
const char *why_clone_cannot_try(const struct clone_run *clone_run,
                                 const struct process_group *group, const struct fix *fix);
/* Installs it into the clone. Returns NULL, or what went wrong; then it is no step. */
const char *install_in_clone(struct clone_run *clone_run, const struct process_group *group,
                             const struct fix *fix);
void take_back_step(struct clone_run *clone_run);
/* Changes the request so that it runs in the clone. Returns NULL, or why there is no clone. */
const char *move_to_clone(struct clone_run *clone_run, struct launch *request);
bool ran_in_clone(const struct clone_run *clone_run, const struct snapshot *snapshot);
/* The snapshot that the real environment would give after the same steps. */
struct snapshot *as_if_real(const struct clone_run *clone_run, const struct snapshot *seen);

#endif
