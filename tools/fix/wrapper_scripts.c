/* Adapts a fix to the scripts that start the process, which may set the same variables. */
#include "fix/plan.h"

#include "knowledge/variables.h"

static const char *between_colons(const char *list)
{
    return format(":%s:", or_else(list, ""));
}

/* A script may put entries around the user's value, as in X=/a:$X:/b. This returns what the user
 * must set, so that the process gets `wanted`; NULL if the script's own entries would have to
 * change. All lists are wrapped in colons here, so that only whole entries match. */
static const char *users_part(const struct process_group *group, const struct override *override,
                              const char *wanted)
{
    const char *received = variable_of(group->variables, override->name);
    if (!received || !*received || !has_role(override->name, ROLE_PATH_LIST))
        return NULL;
    const char *whole = between_colons(received), *original = between_colons(override->original),
               *place = strstr(whole, original), *goal = between_colons(wanted);
    if (!place)
        return NULL;
    const char *prefix = copy_text(whole, (size_t)(place - whole) + 1),
               *suffix = place + strlen(original) - 1;
    if (!starts_with(goal, prefix) || !ends_with(goal, suffix))
        return NULL;
    size_t added = strlen(prefix) + strlen(suffix);
    if (strlen(goal) <= added)
        return "";
    string_list entries = split(copy_text(goal + strlen(prefix), strlen(goal) - added), ":");
    /* An unset variable left an empty entry. */
    return join(FILTER(entry, entries, *entry || override->original), ":");
}

const struct override *override_undoing(const struct process_group *group, variable_list changes)
{
    EACH (change, changes) {
        const struct override *override = override_of(group->overrides, change->name);
        if (override && !users_part(group, override, change->value))
            return override;
    }
    return NULL;
}

variable_list changes_before_run(const struct process_group *group, variable_list changes)
{
    variable_list outer = {0};
    EACH (change, changes) {
        const struct override *override = override_of(group->overrides, change->name);
        const char *value =
            or_else(override ? users_part(group, override, change->value) : NULL, change->value);
        set_variable(&outer, change->name, equal(value, "") ? NULL : value);
    }
    return outer;
}
