/* A fix is pasted where the run begins, and a script in between may set the same variable. */
#ifndef DIAGNOSE_OVERRIDES_H
#define DIAGNOSE_OVERRIDES_H

#include "snapshot/snapshot.h"

/* NULL if the process got the variable as the run began with it. */
const struct override *override_of(const struct stack *stack, const char *name);
/* What would undo one of the changes on its way to the process, or NULL. */
const struct override *override_undoing(const struct stack *stack, variable_list changes);
/* The changes to make before the run, so that the process gets these. */
variable_list changes_before_run(const struct stack *stack, variable_list changes);

#endif
