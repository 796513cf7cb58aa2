/* Cuts a run's changes and experiments down to what may be sent. */
#include "bundle/redact.h"

#include "base/pattern.h"
#include "knowledge/libraries.h"
#include "knowledge/variables.h"
#include "knowledge/wheels.h"

bool may_send_package(const struct snapshot *snapshot, const char *package)
{
    return is_stack_package(package) || known_module(replace_all(package, "-", "_")) ||
           ANY(group, snapshot->groups,
               distribution_named(group->python, package, false) ||
                   distribution_named(group->python, package, true));
}

/* Any other package or library may be the user's own. */
static bool may_be_private(const struct snapshot *snapshot, const struct change *change)
{
    if (change->kind != CHANGED_LIBRARY)
        return change->kind == CHANGED_PACKAGE &&
               !may_send_package(snapshot, normal_package_name(change->name));
    return !is_cuda_library(change->name) &&
           !ANY(group, snapshot->groups,
                loaded_library(group, library_stem(change->name)) ||
                    ANY(fault, group->faults, equal(base_name(fault->name), change->name)));
}

/* A bundle has the values of only some variables. Of another, a switch or a number is no secret. */
static bool may_send_value(const char *name, const char *value)
{
    if (!value || has_match(value, "(?i)^(\\d{0,4}|true|false|on|off)\\z"))
        return true;
    return is_traced_variable(name) && !has_role(name, ROLE_PRIVATE) &&
           equal(sendable_value(name, value), value);
}

static struct change *sendable_change(struct change *change)
{
    if (change->kind != CHANGED_VARIABLE ||
        (may_send_value(change->name, change->from) && may_send_value(change->name, change->to)))
        return change;
    const char *to = change->from ? "(another value)" : "(a value)";
    return NEW(struct change, change->kind, change->name, change->from ? "(a value)" : NULL,
               change->to ? to : NULL, .has_no_way_back = true);
}

struct history *sendable_history(const struct snapshot *snapshot)
{
    if (!snapshot->history)
        return NULL;
    struct history *sent = arena_copy(snapshot->history, sizeof *sent);
    sent->changes = (change_list){0};
    EACH (change, snapshot->history->changes) {
        if (may_be_private(snapshot, change))
            sent->left_out++;
        else
            PUSH(sent->changes, sendable_change(change));
    }
    return sent;
}

/* The longest first, since one name may be a part of another. */
static int longest_first(const void *left, const void *right)
{
    return (int)strlen(right) - (int)strlen(left);
}

static const char *sendable_text(const struct search_log *search, const char *text)
{
    string_list names = FILTER(name, search->private_packages, *name);
    SORT(names, longest_first);
    EACH (name, names)
        text = replace_all(text, name, "PACKAGE");
    return text;
}

struct search_log *sendable_search(const struct search_log *search)
{
    if (!search)
        return NULL;
    struct search_log *sent =
        NEW(struct search_log, sendable_text(search, search->conclusion),
            .not_tried = MAP_TO_STRINGS(line, search->not_tried, sendable_text(search, line)));
    EACH (experiment, search->experiments)
        PUSH(sent->experiments,
             NEW(struct experiment,
                 MAP_TO_STRINGS(name, experiment->changes, sendable_text(search, name)),
                 experiment->outcome, .error_type = experiment->error_type));
    return sent;
}
