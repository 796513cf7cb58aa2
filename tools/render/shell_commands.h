/* Fixes as POSIX shell lines. Whatever came from the user's machine is one quoted word. */
#pragma once

#include "model/fix.h"

const char *command_for_changes(variable_list changes) NONNULL_RESULT;
/* NULL for advice in words alone. */
const char *command_for(const struct process_group *group, const struct fix *fix);
