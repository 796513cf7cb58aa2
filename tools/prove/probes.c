/* Tries a change for real, in a probe: a child process that runs the vendor's code. */
#include "knowledge/libraries.h"
#include "knowledge/statuses.h"
#include "prove/trial.h"
#include "system/probe/probe.h"

/* The arguments for probe_load: what the program had opened before, then the object that failed.
 * Empty if the object is unknown. */
static string_list paths_to_load(const struct trial *trial)
{
    const struct finding *finding = trial->finding;
    const struct process_group *after = trial->after;
    string_list paths = {0};
    const struct fault *fault = FIRST(finding->faults);
    const char *goal = fault ? load_name(finding->group, fault) : NULL;
    EACH (request, after->requests) {
        const char *argument = probe_load_argument(after, request);
        if (!argument)
            continue;
        PUSH(paths, argument);
        if (request->kind == REQUEST_DLOPEN && equal(request->name, goal))
            return paths;
    }
    bool is_needed_by_program = !fault || equal(fault->requester->path, after->program);
    const char *subject = is_needed_by_program ? finding->library : fault->requester->name;
    const char *last = NULL;
    EACH (library, after->libraries)
        if (equal(library->name, subject) ||
            (!fault && same_file(trial->root, library->path, FIRST(trial->proposal->expected))))
            last = library->path;
    if (!last)
        return (string_list){0};
    PUSH(paths, format("-%s", last));
    return paths;
}

/* Starts the driver, if the change moves any of its files. NULL unless it then fails to start. */
static const char *why_driver_would_not_start(const struct trial *trial)
{
    const struct library *driver = driver_in_use(trial->after);
    if (!driver || !ANY(library, trial->after->libraries,
                        comes_with_driver(library->name) &&
                            !has_loaded_file(trial->root, trial->before, library->path)))
        return NULL;
    const struct driver_answer *answer = probe_driver(trial->root, trial->after);
    if (answer && !answer->status)
        return NULL;
    return format("%s loads with this change, but does not start: %s", driver->path,
                  answer ? format("error %s", cuda_status_text(answer->status)) : "no answer");
}

void try_loading(struct trial *trial)
{
    const char *driver_error = why_driver_would_not_start(trial);
    if (driver_error) {
        set_result(trial, PROOF_PARTIAL, PROOF_NONE, driver_error);
        return;
    }
    string_list paths = paths_to_load(trial);
    if (!paths.count)
        return;
    const char *error = probe_load(trial->after, paths), *name = base_name(LAST(paths));
    if (error) /* the probe lacks the program's own symbols and RPATH, so the replay still stands */
        trial->proof->detail =
            format("the searches succeed with this change, but a probe could not load %s: %s", name,
                   error);
    else
        set_result(trial, PROOF_FIXED, PROOF_LOADED, format("%s loads with this change", name));
}

void try_starting_driver(struct trial *trial)
{
    const struct process_group *group = trial->finding->group;
    struct process_group changed = {.directory = group->directory, .libraries = group->libraries};
    changed.variables = with_changes(group->variables, trial->proposal->changes);
    const struct driver_answer *answer = probe_driver(trial->root, &changed);
    if (answer && !answer->status)
        set_result(trial, PROOF_FIXED, PROOF_LOADED, "the driver starts with this change");
    else
        set_result(trial, PROOF_NO_HELP, PROOF_NONE,
                   "the driver finds no GPU even with this change");
}
