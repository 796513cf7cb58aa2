/* Installs package fixes into a clone of the environment, and redirects a rerun into it. */
#pragma once

#include "fix/installer_commands.h"
#include "launch/launch.h"
#include "prove/clone.h"

struct clone_run {
    const struct file_list *real_files; /* from before the first clone was made */
    const struct process_group *group;  /* whose environment is cloned */
    const char *clone;                  /* NULL until it is needed */
    LIST(const struct fix) steps;       /* the fixes that are installed in it */
    const char *typed;                  /* as in struct launch */
    bool is_stale;                      /* the clone has changes that are not among the steps */
    bool is_terse;                      /* the installer prints only its errors */
    bool is_quiet, was_interrupted;
};

const char *why_clone_cannot_try(const struct clone_run *clone_run,
                                 const struct process_group *group, const struct fix *fix);
/* Returns NULL and adds the fix to `steps`, or returns what went wrong. */
const char *install_in_clone(struct clone_run *clone_run, const struct process_group *group,
                             const struct fix *fix);
/* Makes the clone of `group`, or brings it back, with the steps. Returns NULL, or what went wrong.
 */
const char *prepare_clone(struct clone_run *clone_run);
/* A project's manager would change the real lock file, so these use the plain installer. */
command_list commands_in_clone(const struct clone_run *clone_run, const struct fix *fix);
/* Drops the last step. The next use of the clone undoes it. */
void take_back_step(struct clone_run *clone_run);
/* Changes the request so that it runs in the clone. Returns NULL, or why there is no clone. */
const char *move_to_clone(struct clone_run *clone_run, struct launch *request);
bool ran_in_clone(const struct clone_run *clone_run, const struct snapshot *snapshot);
/* The snapshot that the real environment would give after the same steps. */
struct snapshot *as_if_real(const struct clone_run *clone_run, const struct snapshot *seen);
