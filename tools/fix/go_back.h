/* Fixes that undo what has changed since a command last worked. */
#pragma once

#include "model/fix.h"

/* NULL where no command can undo it: a driver, a library, the GPUs that a job was given, or a
 * package from a URL or a directory.
 */
struct fix *go_back_fix(const struct process_group *group, const struct change *change);
/* One fix for all of the changes that can be undone; NULL if there is none. */
struct fix *go_back_to_all(const struct process_group *group, change_list changes);
/* Joins changes to variables and packages, with one step for each manager. The later fix wins. */
struct fix *joined_fixes(fix_list fixes) NONNULL_RESULT;
