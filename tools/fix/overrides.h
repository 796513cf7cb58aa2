/* A fix is pasted where the run begins, and a script in between may set the same variable. */
#ifndef FIX_OVERRIDES_H
#define FIX_OVERRIDES_H

#include "model/snapshot.h"

/* What would undo one of the changes on its way to the process, or NULL. */
const struct override *override_undoing(const struct process_group *group, variable_list changes);
/* The changes to make before the run, so that the process gets these. */
variable_list changes_before_run(const struct process_group *group, variable_list changes);

#endif
