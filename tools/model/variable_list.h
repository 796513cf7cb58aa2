/* Lists of environment variables, and of changes to them. */
#pragma once

#include "base/text.h"

struct variable {
    const char *name, *value; /* NULL means unset */
};
typedef LIST(struct variable) variable_list;

/* A variable that an ancestor of a process changed after the run began. */
struct override {
    const char *name;
    const char *original; /* its value when the run began */
    const char *by;       /* the name of the script or program that changed it */
};
typedef LIST(struct override) override_list;

const char *variable_of(variable_list variables, const char *name);
/* `names` are separated by spaces. Returns the first value that is set and not empty, or NULL. */
const char *first_variable_of(variable_list variables, const char *names);
/* "array task 3, step 0"; NULL outside an array task or a job step. */
const char *job_step_of(variable_list variables);
void set_variable(variable_list *variables, const char *name, const char *value);
variable_list with_changes(variable_list variables, variable_list changes);
bool same_changes(variable_list left, variable_list right);
/* Returns NULL if no ancestor of the process changed the variable. */
const struct override *override_of(override_list overrides, const char *name);
