/* Trying package fixes on a clone. Outside this file, every path is the real environment's. */
#ifndef CLI_CLONE_RUN_H
#define CLI_CLONE_RUN_H

#include "cli/launch.h"
#include "model/fix.h"
#include "prove/file_list.h"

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
/* In the clone, if there is any step. `trouble` is set if the command did not run there. */
struct launched launch_in_clone(struct clone_run *clone_run, struct launch request,
                                const char **trouble);

#endif
