/* Cuts a run's changes and experiments down to what may be sent. */
#include "bundle/redact.h"

#include "base/pattern.h"
#include "knowledge/libraries.h"
#include "knowledge/variables.h"

static bool is_named_already(const struct snapshot *snapshot, const char *package)
{
    return ANY(group, snapshot->groups, distribution_named(group->python, package, false));
}

/* A package from a URL or a directory may be the user's own, and so may a library. */
static bool may_be_private(const struct snapshot *snapshot, const struct change *change)
{
    bool is_from_url = (change->before && change->before->is_from_url) ||
                       (change->now && change->now->is_from_url);
    if (change->kind != CHANGED_LIBRARY)
        return is_from_url && !is_named_already(snapshot, change->name);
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
               change->to ? to : NULL, .lacks_values = true);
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

struct search_log *without_errors(const struct search_log *search)
{
    if (!search)
        return NULL;
    struct search_log *sent =
        NEW(struct search_log, search->conclusion, .not_tried = search->not_tried);
    EACH (experiment, search->experiments)
        PUSH(sent->experiments, arena_copy(experiment, sizeof *experiment))->error = NULL;
    return sent;
}
