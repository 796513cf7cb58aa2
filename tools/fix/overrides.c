#include "fix/overrides.h"

#include "base/text.h"
#include "knowledge/variables.h"

static const char *between_colons(const char *list)
{
    return format(":%s:", or_else(list, ""));
}

/* Where a script put entries around the old value, as in X=/a:$X, the part between them is still
 * the user's to change. Gives that part of the wanted value, or NULL if more would have to change.
 */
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
    const char *before = copy_text(whole, (size_t)(place - whole) + 1),
               *behind = place + strlen(original) - 1;
    if (!starts_with(goal, before) || !ends_with(goal, behind))
        return NULL;
    size_t around = strlen(before) + strlen(behind);
    string_list kept = {0}, entries = split(strlen(goal) > around ? copy_text(goal + strlen(before),
                                                                              strlen(goal) - around)
                                                                  : NULL,
                                            ":");
    EACH (entry, entries)
        if (*entry || override->original) /* an unset variable left that empty entry */
            PUSH(kept, entry);
    return join(kept, ":");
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
        const char *part = override ? users_part(group, override, change->value) : NULL;
        set_variable(&outer, change->name, !part ? change->value : *part ? part : NULL);
    }
    return outer;
}
