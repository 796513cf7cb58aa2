/* Adapts a fix to the scripts that start the process, which may set the same variables. */
#pragma once

#include "model/snapshot.h"

/* The script's setting that would undo one of the changes, or NULL. */
const struct override *override_undoing(const struct process_group *group, variable_list changes);
/* The changes to make before the run, so that the process gets these. */
variable_list changes_before_run(const struct process_group *group, variable_list changes);
