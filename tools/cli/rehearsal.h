/* Trying package fixes on a clone. Outside this file, every path is the real environment's. */
#ifndef CLI_REHEARSAL_H
#define CLI_REHEARSAL_H

#include "cli/launch.h"
#include "model/remedy.h"
#include "remedy/file_list.h"

struct rehearsal {
    const struct file_list *real_files; /* from before the first clone was made */
    const struct process_group *group;  /* whose environment is cloned */
    const char *clone;               /* NULL until it is needed, and after a step is taken back */
    LIST(const struct remedy) steps; /* that the clone has had */
    const char *typed;               /* as in struct launch */
    bool is_quiet, was_interrupted;
};

/* NULL if the fix can be tried. */
const char *why_not_rehearsed(const struct rehearsal *rehearsal, const struct process_group *group,
                              const struct remedy *fix);
/* Installs it into the clone. Returns NULL, or what went wrong; then it is no step. */
const char *rehearse(struct rehearsal *rehearsal, const struct process_group *group,
                     const struct remedy *fix);
void take_back_step(struct rehearsal *rehearsal);
/* In the clone, if there is any step. `trouble` is set if the command did not run there. */
struct launched launch_rehearsed(struct rehearsal *rehearsal, struct launch request,
                                 const char **trouble);

#endif
