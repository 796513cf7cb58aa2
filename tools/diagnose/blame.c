#include "diagnose/blame.h"

#include "base/map.h"
#include "diagnose/wording.h"
#include "knowledge/frameworks.h"
#include "knowledge/libraries.h"

#include <dlfcn.h>

#define LOADER_EXIT_STATUS 127
/* Python loads these on its way out, to print a traceback. */
#define INTERPRETER_MODULES "*/lib-dynload/* */apt_pkg.* */_dbus_* */_systemd* */systemd/_*"

static bool ended_well(struct ending ending)
{
    return ending.kind == ENDING_EXEC || (ending.kind == ENDING_EXIT && ending.number == 0);
}

bool group_failed(const struct process_group *group)
{
    return !ended_well(group->ending) && !ended_well(group->run_ending);
}

bool group_is_known_failed(const struct process_group *group)
{
    return group_failed(group) && (ended_badly(group->ending) || ended_badly(group->run_ending));
}

enum severity severity_of_suspicion(const struct blame *blame)
{
    return group_is_known_failed(blame->group) && !blame->has_fatal_load ? SEVERITY_ERROR
                                                                         : SEVERITY_WARNING;
}

static bool shows_progress(const struct request *request)
{
    if (request->kind == REQUEST_DLOPEN)
        return request->outcome == OUTCOME_RESOLVED &&
               !matches_any(request->name, INTERPRETER_MODULES);
    return request->kind == REQUEST_INIT ||
           (request->kind == REQUEST_SYMBOL && request->outcome == OUTCOME_RESOLVED);
}

/* Where each name, and each caller's stem, last loaded. */
struct history {
    struct map loaded, last_attempts;
    long last_failure; /* of a dlopen; 0, the start-up's index, if there is none */
};

static const char *attempt_key(const struct request *request)
{
    bool is_conventional = starts_with(base_name(request->name), "lib");
    return format("%s\n%s", or_else(request->by, ""),
                  is_conventional ? library_stem(request->name) : request->name);
}

static struct history history_of(const struct process_group *group)
{
    struct history history = {0};
    for (size_t i = 0; i < group->requests.count; i++) {
        const struct request *request = group->requests.items[i];
        if (request->kind == REQUEST_DLOPEN && request->outcome == OUTCOME_FAILED &&
            !matches_any(request->name, INTERPRETER_MODULES))
            history.last_failure = (long)i;
        if (request->kind == REQUEST_DLOPEN)
            map_put(&history.last_attempts, request->name, request);
        if (request->outcome != OUTCOME_RESOLVED ||
            (request->kind != REQUEST_DLOPEN && request->kind != REQUEST_NEEDED))
            continue;
        map_put(&history.loaded, request->name, &group->requests.items[i]);
        if (request->path && starts_with(base_name(request->path), "lib"))
            map_put(&history.loaded, base_name(request->path), &group->requests.items[i]);
        if (request->kind == REQUEST_DLOPEN)
            map_put(&history.loaded, attempt_key(request), &group->requests.items[i]);
    }
    return history;
}

/* Programs try several names and places for one library, and retry after preloading its needs. */
static bool has_recovered(const struct blame *blame, const struct history *history,
                          const struct fault *fault)
{
    const struct process_group *group = blame->group;
    const struct request *request = group->requests.items[fault->request_index];
    bool was_plain_miss = fault->is_direct && fault->kind == FAULT_NOT_FOUND;
    const char *keys[] = {request->name,
                          blame->snapshot->source == SOURCE_TRACE ? attempt_key(request) : NULL,
                          was_plain_miss ? base_name(request->name) : NULL};
    EACH_ROW (key, keys) {
        struct request **success = map_get(&history->loaded, *key);
        bool went_on = fault->request_index < blame->last_progress || !group_failed(group);
        if (success &&
            (success - group->requests.items > fault->request_index || (was_plain_miss && went_on)))
            return true;
    }
    /* The bare name is the last of a list; the library itself may have come in another way. */
    return was_plain_miss && !library_suffix(request->name) && is_cuda_library(request->name) &&
           loaded_library(group, library_stem(request->name)) &&
           fault->request_index < blame->last_progress;
}

/* An optional library that is absent excuses the whole load that wanted it. */
static enum optionality optionality_of_load(const struct process_group *group, size_t position)
{
    long load = group->faults.items[position]->request_index;
    enum optionality most = NOT_OPTIONAL;
    while (position && group->faults.items[position - 1]->request_index == load)
        position--;
    for (; position < group->faults.count && group->faults.items[position]->request_index == load;
         position++) {
        const struct fault *fault = group->faults.items[position];
        bool is_absent =
            fault->kind == FAULT_NOT_FOUND || (fault->kind == FAULT_REFUSED && !fault->found);
        enum optionality found =
            is_absent ? optionality_of(fault->name, fault->requester->path, !fault->is_direct)
                      : NOT_OPTIONAL;
        most = found > most ? found : most;
    }
    return load ? most : NOT_OPTIONAL;
}

static bool concerns_cuda(const struct fault *fault)
{
    return fault->is_in_cuda_user || is_cuda_library(fault->name);
}

static enum severity weigh_lazy_symbol(const struct process_group *group, const struct fault *fault)
{
    bool was_loader_exit =
        group->ending.kind == ENDING_EXIT && group->ending.number == LOADER_EXIT_STATUS;
    if (!was_loader_exit && has_ended(group->ending))
        return SEVERITY_NONE;
    if (group_failed(group))
        return was_loader_exit || group->is_first || concerns_cuda(fault) ? SEVERITY_ERROR
                                                                          : SEVERITY_NONE;
    return was_loader_exit && concerns_cuda(fault) ? SEVERITY_WARNING : SEVERITY_NONE;
}

static enum severity weigh_without_run(const struct blame *blame, const struct history *history,
                                       size_t position)
{
    const struct fault *fault = blame->group->faults.items[position];
    if (blame->snapshot->source == SOURCE_FILES && !blame->group->is_audit)
        return fault->is_lazy ? SEVERITY_WARNING : SEVERITY_ERROR;
    if (blame->snapshot->source == SOURCE_MACHINE)
        return fault->kind == FAULT_NOT_FOUND && fault->is_direct ? SEVERITY_WARNING
                                                                  : SEVERITY_ERROR;
    /* An audit opens each file twice, and the first time may be in the wrong order. */
    const struct request *request = blame->group->requests.items[fault->request_index];
    bool was_retried =
        fault->request_index && map_get(&history->last_attempts, request->name) != request;
    if (fault->is_lazy || was_retried || has_recovered(blame, history, fault) ||
        optionality_of_load(blame->group, position))
        return SEVERITY_NONE;
    /* Frameworks ship modules for features whose other libraries the user may never install. */
    bool is_extra = !(blame->group->requests.items[fault->request_index]->number & RTLD_GLOBAL) &&
                    fault->request_index &&
                    (framework_owning_path(fault->requester->path) ||
                     contains(fault->requester->path, "/nvidia/"));
    if (is_extra && fault->kind == FAULT_NOT_FOUND && !is_cuda_library(fault->name) &&
        !framework_with_library(fault->name))
        return SEVERITY_NONE;
    /* An image is built where there is no driver, and is given one when it runs. */
    if (fault->kind == FAULT_NOT_FOUND && comes_with_driver(fault->name))
        return SEVERITY_NOTE;
    return SEVERITY_ERROR;
}

static bool came_last(const struct blame *blame, const struct fault *fault)
{
    return fault->request_index > blame->last_progress || fault->request_index == 0;
}

/* A test for a feature looks the same, so only a copy that has the function makes it an error. */
static enum severity weigh_lookup(const struct blame *blame, const struct history *history,
                                  const struct fault *fault)
{
    if (!group_is_known_failed(blame->group) || !came_last(blame, fault) ||
        history->last_failure > fault->request_index)
        return SEVERITY_NONE;
    return best_copy(fault) ? SEVERITY_ERROR : SEVERITY_NOTE;
}

/* Some programs mend their own search path, and start themselves again. */
static bool recovered_after_exec(const struct blame *blame, const struct fault *fault)
{
    const struct member *own = FIRST(blame->group->members);
    if (blame->group->ending.kind != ENDING_EXEC || !own || !fault->name)
        return false;
    EACH (other, blame->snapshot->groups)
        EACH (member, other->members)
            if (other != blame->group && member->pid == own->pid && equal(member->host, own->host))
                EACH (library, other->libraries)
                    if (equal(library->name, fault->name))
                        return !other->faults.count;
    return false;
}

static enum severity weigh(const struct blame *blame, const struct history *history,
                           size_t position)
{
    const struct process_group *group = blame->group;
    const struct fault *fault = group->faults.items[position];
    const struct request *request = group->requests.items[fault->request_index];
    if (blame->snapshot->source != SOURCE_TRACE)
        return weigh_without_run(blame, history, position);
    if (fault->is_lazy)
        return weigh_lazy_symbol(group, fault);
    if (request->kind == REQUEST_SYMBOL)
        return weigh_lookup(blame, history, fault);
    if (request->is_inherited || recovered_after_exec(blame, fault) ||
        (fault->is_direct && is_other_vendors_runtime(fault->name) &&
         loaded_library(group, "libcuda libcudart")) ||
        (fault->request_index && fault->kind != FAULT_NO_TOOL &&
         has_recovered(blame, history, fault)))
        return SEVERITY_NONE;
    bool is_over = group->ending.kind != ENDING_RUNNING;
    bool was_fatal = group_failed(group) && is_over && came_last(blame, fault);
    if (fault->kind == FAULT_NO_TOOL)
        return was_fatal ? SEVERITY_ERROR : SEVERITY_NOTE;

    bool was_final =
        was_fatal &&
        (!fault->request_index ||
         (history->last_failure &&
          equal(attempt_key(group->requests.items[history->last_failure]), attempt_key(request))));
    enum optionality optionality = optionality_of_load(group, position);
    if (optionality == OPTIONAL_PLUGIN ||
        (optionality == OPTIONAL_FEATURE && !(was_final && ended_badly(group->ending))))
        return SEVERITY_NONE;
    /* CUDA's libraries look for plug-ins of their own, and never die of a miss that is not CUDA's.
     */
    if (!concerns_cuda(fault))
        return was_final && !(fault->is_direct && is_cuda_library(fault->requester->name))
                   ? SEVERITY_ERROR
                   : SEVERITY_NONE;
    return group_failed(group) ? SEVERITY_ERROR : SEVERITY_WARNING;
}

/* A launcher fails because its rank did, whatever it could not load itself before starting it. */
static bool launched_a_failed_rank(const struct snapshot *snapshot,
                                   const struct process_group *group)
{
    if (!group->is_first || !group->members.count || group->members.items[0]->rank >= 0)
        return false;
    EACH (other, snapshot->groups)
        if (other->members.count && other->members.items[0]->rank >= 0 &&
            ended_badly(other->ending))
            return true;
    return false;
}

struct blame *assign_blame(const struct snapshot *snapshot, const struct process_group *group)
{
    struct blame *blame =
        NEW(struct blame, snapshot, group,
            .severities = arena_allocate(group->faults.count * sizeof(enum severity)));
    for (size_t i = 0; i < group->requests.count; i++)
        if (shows_progress(group->requests.items[i]))
            blame->last_progress = (long)i;
    struct history history = history_of(group);
    bool is_bystander = group->faults.count && launched_a_failed_rank(snapshot, group);
    for (size_t i = 0; i < group->faults.count; i++) {
        blame->severities[i] = weigh(blame, &history, i);
        if (is_bystander && blame->severities[i] == SEVERITY_ERROR)
            blame->severities[i] =
                concerns_cuda(group->faults.items[i]) ? SEVERITY_WARNING : SEVERITY_NONE;
        blame->has_fatal_load |=
            blame->severities[i] == SEVERITY_ERROR && came_last(blame, group->faults.items[i]);
    }
    /* What the program survived did not stop it, if a later load did. cuBLASLt asks for the driver
     * while it loads, whether or not the program wants a GPU. */
    for (size_t i = 0; snapshot->source == SOURCE_TRACE && i < group->faults.count; i++) {
        const struct fault *fault = group->faults.items[i];
        bool was_routine =
            fault->is_direct && matches_any(library_stem(fault->requester->name),
                                            "libcublas* libcusparseLt libcufile libcupti");
        if (blame->severities[i] == SEVERITY_ERROR && !fault->is_lazy && !came_last(blame, fault) &&
            (blame->has_fatal_load || was_routine))
            blame->severities[i] = SEVERITY_WARNING;
    }
    return blame;
}
