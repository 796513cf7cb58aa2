#include "model/variable_list.h"

#include "knowledge/variables.h"

const char *variable_of(variable_list variables, const char *name)
{
    const struct variable *variable = FIND(each, variables, equal(each->name, name));
    return variable ? variable->value : NULL;
}

const char *first_variable_of(variable_list variables, const char *names)
{
    string_list values = MAP_TO_STRINGS(name, split(names, " "), variable_of(variables, name));
    return FIND(value, values, *value);
}

const char *job_step_of(variable_list variables)
{
    const char *task = first_variable_of(variables, variables_with(ROLE_TASK)),
               *step = variable_of(variables, variables_with(ROLE_STEP));
    if (!task)
        return step ? format("step %s", step) : NULL;
    return format("array task %s%s", task, if_known(", step ", step, ""));
}

void set_variable(variable_list *variables, const char *name, const char *value)
{
    /* Lists share their items, so the item is replaced and the old one left alone. */
    struct variable *fresh = NEW(struct variable, name, value);
    variable_list changed = {0};
    EACH (variable, *variables)
        PUSH(changed, equal(variable->name, name) ? fresh : variable);
    if (!CONTAINS(changed, fresh))
        PUSH(changed, fresh);
    *variables = changed;
}

variable_list with_changes(variable_list variables, variable_list changes)
{
    EACH (change, changes)
        set_variable(&variables, change->name, change->value);
    return variables;
}

bool same_changes(variable_list left, variable_list right)
{
    bool is_same = left.count == right.count;
    for (size_t i = 0; is_same && i < left.count; i++)
        is_same = equal(left.items[i]->name, right.items[i]->name) &&
                  equal(left.items[i]->value, right.items[i]->value);
    return is_same;
}

const struct override *override_of(override_list overrides, const char *name)
{
    return FIND(override, overrides, equal(override->name, name));
}
