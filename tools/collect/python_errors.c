/* Audits the packages that a failed run's Python errors passed through. */
#include "collect/trace_steps.h"

#include "base/pattern.h"
#include "log/failure.h"
#include "system/python/environment.h"
#include "system/python/failure_audit.h"

#define MOST_GROUPS_AUDITED 8

/* `user` is the group that loaded them, which may be a worker of `group`. */
static void look_for_numpy1_extensions(struct root *root, struct process_group *group,
                                       const struct process_group *user)
{
    string_list paths = MAP_TO_STRINGS(
        file, user->libraries,
        file->owners.count && is_pip_or_conda(file->owners.items[0]->manager) ? file->path : NULL);
    if (group->python && !group->python->numpy1_extensions.count)
        find_numpy1_extensions(root, group->python, paths, true);
}

/* Returns true if the group's error was one to examine. */
static bool audit_error_of(struct root *root, const struct snapshot *snapshot,
                           struct process_group *printer)
{
    const struct failure *failure = printer->output ? last_failure_in(printer->output, true) : NULL;
    if (failure && !failure->is_python && printer->python && ended_badly(printer->ending))
        printer->python->refused_variable = find_refused_variable(root, printer, failure);
    if (!failure || !failure->is_python || failure->source > ERROR_SOURCE_FILE)
        return false;
    struct process_group *group = group_that_raised(snapshot, printer, failure);
    const struct process_group *launcher = FIND(each, snapshot->groups, each->python);
    if (!group->python || group->files_not_inspected || group->python->is_audited)
        return false;
    if (!audit_python_failure(root, group, failure, launcher ? launcher->python : NULL))
        return false;
    if (!has_match(printer->output, numpy_abi_pattern) &&
        !has_match(failure->text, numpy_word_pattern) &&
        !has_match(failure->root_cause, numpy_word_pattern))
        return true;
    look_for_numpy1_extensions(root, group, group);
    EACH (worker, snapshot->groups)
        if (failure->is_from_worker && equal(worker->program, group->program))
            look_for_numpy1_extensions(root, group, worker);
    return true;
}

/* A launcher's children come later in the trace, and the last to fail matter most. */
void add_python_errors(struct root *root, struct snapshot *snapshot)
{
    struct process_group *first = FIND(group, snapshot->groups, group->is_first);
    bool may_have_failed = !ended_well(snapshot->ending);
    size_t audited = first && may_have_failed && audit_error_of(root, snapshot, first);
    for (size_t i = snapshot->groups.count; i-- > 0 && audited < MOST_GROUPS_AUDITED;) {
        struct process_group *group = snapshot->groups.items[i];
        if (may_have_failed && !group->is_first)
            audited += audit_error_of(root, snapshot, group);
        if (contains(group->output, "_ARRAY_API") || contains(group->output, "NumPy 1.x"))
            look_for_numpy1_extensions(root, group, group);
    }
    const char *error = take_root_error(root);
    if (error)
        add_blind_spot(snapshot, format("the packages in the error were not all read: %s", error));
}
