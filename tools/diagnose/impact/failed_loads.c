#include "diagnose/impact/failed_loads.h"

#include "base/map.h"
#include "query/copies.h"
#include "query/process.h"

#include <dlfcn.h>

static bool shows_progress(const struct request *request)
{
    if (request->kind == REQUEST_DLOPEN)
        return request->outcome == OUTCOME_RESOLVED && !is_interpreter_module(request->name);
    return request->kind == REQUEST_INIT ||
           (request->kind == REQUEST_SYMBOL && request->outcome == OUTCOME_RESOLVED);
}

struct history {
    const struct snapshot *snapshot;
    const struct process_group *group;
    struct map loaded; /* where each name, and each caller's stem, last loaded */
    struct map last_attempts;
    long last_progress;
    long last_failure; /* of a dlopen; 0, the start-up's index, if there is none */
};

static const char *attempt_key(const struct request *request)
{
    bool is_conventional = starts_with(base_name(request->name), "lib");
    return format("%s\n%s", or_else(request->by, ""),
                  is_conventional ? library_stem(request->name) : request->name);
}

static struct history history_of(const struct snapshot *snapshot, const struct process_group *group)
{
    struct history history = {snapshot, .group = group};
    for (size_t i = 0; i < group->requests.count; i++) {
        const struct request *request = group->requests.items[i];
        if (shows_progress(request))
            history.last_progress = (long)i;
        if (request->kind == REQUEST_DLOPEN && request->outcome == OUTCOME_FAILED &&
            !is_interpreter_module(request->name))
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
static bool has_recovered(const struct history *history, const struct fault *fault)
{
    const struct process_group *group = history->group;
    const struct request *request = group->requests.items[fault->request_index];
    bool was_plain_miss = fault->is_direct && fault->kind == FAULT_NOT_FOUND;
    const char *keys[] = {request->name,
                          history->snapshot->source == SOURCE_TRACE ? attempt_key(request) : NULL,
                          was_plain_miss ? base_name(request->name) : NULL};
    EACH_ROW (key, keys) {
        struct request **success = map_get(&history->loaded, *key);
        bool went_on = fault->request_index < history->last_progress || !may_have_failed(group);
        if (success &&
            (success - group->requests.items > fault->request_index || (was_plain_miss && went_on)))
            return true;
    }
    /* The bare name is the last of a list; the library itself may have come in another way. */
    return was_plain_miss && !library_suffix(request->name) && is_cuda_library(request->name) &&
           loaded_library(group, library_stem(request->name)) &&
           fault->request_index < history->last_progress;
}

/* A load's other faults are ignored if it needs an optional library that is not installed. */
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

bool concerns_cuda(const struct fault *fault, const struct request *request)
{
    /* Packages that use CUDA also probe for codecs and the like, which most machines lack. */
    bool is_extra = fault->kind == FAULT_NOT_FOUND && !fault->is_direct &&
                    !framework_with_library(fault->name) && !fault->is_in_kernel_file &&
                    !is_named_as_cuda_backend(request->name) &&
                    !is_cuda_library(fault->requester->name);
    return is_cuda_library(fault->name) || (fault->is_in_cuda_user && !is_extra);
}

enum impact_level fate_if_survived(const struct fault *fault, const struct request *request)
{
    if (fault->kind == FAULT_NO_TOOL)
        return is_cuda_tool(fault->name) ? IMPACT_MINOR : IMPACT_HARMLESS;
    bool is_optional = fault->kind == FAULT_NOT_FOUND &&
                       optionality_of(fault->name, fault->requester->path, !fault->is_direct);
    return concerns_cuda(fault, request) && !is_optional && request->kind != REQUEST_SYMBOL
               ? IMPACT_SURVIVED
               : IMPACT_HARMLESS;
}

static enum impact_level weigh_lazy_symbol(const struct process_group *group,
                                           const struct fault *fault)
{
    const struct request *request = group->requests.items[fault->request_index];
    bool was_loader_exit = was_ended_by_loader(group);
    if (!was_loader_exit && has_ended(group->ending))
        return IMPACT_HARMLESS;
    if (may_have_failed(group))
        return was_loader_exit || group->is_first || concerns_cuda(fault, request)
                   ? IMPACT_MAYBE_FATAL
                   : IMPACT_HARMLESS;
    return was_loader_exit && concerns_cuda(fault, request) ? IMPACT_SURVIVED : IMPACT_HARMLESS;
}

/* The package opens that file first, by its path; whatever is wrong with it shows there. */
static bool needs_its_neighbour(const struct history *history, const struct fault *fault)
{
    return fault->kind == FAULT_NOT_FOUND && fault->name && !is_cuda_library(fault->name) &&
           map_get(&history->last_attempts,
                   path_join(directory_of(fault->requester->path), base_name(fault->name)));
}

static enum impact_level weigh_without_run(const struct history *history, size_t position)
{
    const struct fault *fault = history->group->faults.items[position];
    if (history->snapshot->source == SOURCE_FILES && !history->group->is_audit)
        return fault->is_lazy ? IMPACT_SURVIVED : IMPACT_MAYBE_FATAL;
    if (history->snapshot->source == SOURCE_MACHINE)
        return fault->kind == FAULT_NOT_FOUND && fault->is_direct ? IMPACT_SURVIVED
                                                                  : IMPACT_MAYBE_FATAL;
    /* An audit opens each file twice, and the first time may be in the wrong order. */
    const struct request *request = history->group->requests.items[fault->request_index];
    bool was_retried =
        fault->request_index && map_get(&history->last_attempts, request->name) != request;
    if (fault->is_lazy || was_retried || has_recovered(history, fault) ||
        needs_its_neighbour(history, fault) || optionality_of_load(history->group, position))
        return IMPACT_HARMLESS;
    /* Frameworks ship modules for features whose other libraries the user may never install. */
    bool is_extra =
        !(history->group->requests.items[fault->request_index]->dlopen_flags & RTLD_GLOBAL) &&
        fault->request_index &&
        (framework_owning_path(fault->requester->path) ||
         contains(fault->requester->path, "/nvidia/"));
    if (is_extra && fault->kind == FAULT_NOT_FOUND && !is_cuda_library(fault->name) &&
        !framework_with_library(fault->name))
        return IMPACT_HARMLESS;
    /* An image is built where there is no driver, and is given one when it runs. */
    if (fault->kind == FAULT_NOT_FOUND && comes_with_driver(fault->name))
        return IMPACT_MINOR;
    /* Without what it opens only on a GPU, a framework still runs on the CPU. */
    return fault->is_direct && !strchr(request->name, '/') ? IMPACT_SURVIVED : IMPACT_MAYBE_FATAL;
}

static bool came_last(const struct history *history, const struct fault *fault)
{
    return fault->request_index > history->last_progress || fault->request_index == 0;
}

/* A test for a feature looks the same, so only a copy that has the function makes it an error. */
static enum impact_level weigh_lookup(const struct history *history, const struct fault *fault)
{
    if (!run_failed(history->group) || !came_last(history, fault) ||
        history->last_failure > fault->request_index)
        return IMPACT_HARMLESS;
    return best_copy(fault->name, fault->copies) ? IMPACT_MAYBE_FATAL : IMPACT_MINOR;
}

/* Some programs mend their own search path, and start themselves again. */
static bool recovered_after_exec(const struct history *history, const struct fault *fault)
{
    const struct member *own = FIRST(history->group->members);
    if (history->group->ending.kind != ENDING_EXEC || !own || !fault->name)
        return false;
    const struct process_group *next =
        FIND(other, history->snapshot->groups,
             other != history->group &&
                 ANY(member, other->members,
                     member->pid == own->pid && equal(member->host, own->host)) &&
                 ANY(library, other->libraries, equal(library->name, fault->name)));
    return next && !next->faults.count;
}

static enum impact_level weigh(const struct history *history, size_t position)
{
    const struct process_group *group = history->group;
    const struct fault *fault = group->faults.items[position];
    const struct request *request = group->requests.items[fault->request_index];
    if (history->snapshot->source != SOURCE_TRACE)
        return weigh_without_run(history, position);
    if (fault->is_lazy)
        return weigh_lazy_symbol(group, fault);
    if (request->kind == REQUEST_SYMBOL)
        return weigh_lookup(history, fault);
    if (request->is_inherited || fault->was_run_later || recovered_after_exec(history, fault) ||
        (fault->is_direct && is_other_vendors_runtime(fault->name) &&
         loaded_library(group, "libcuda libcudart")) ||
        (fault->request_index && fault->kind != FAULT_NO_TOOL && has_recovered(history, fault)))
        return IMPACT_HARMLESS;
    bool is_over = group->ending.kind != ENDING_RUNNING || failed_to_start(group);
    bool was_fatal = may_have_failed(group) && is_over && came_last(history, fault);
    if (fault->kind == FAULT_NO_TOOL)
        return was_fatal && is_cuda_tool(fault->name) ? IMPACT_MAYBE_FATAL
                                                      : fate_if_survived(fault, request);

    bool was_final =
        was_fatal &&
        (!fault->request_index ||
         (history->last_failure &&
          equal(attempt_key(group->requests.items[history->last_failure]), attempt_key(request))));
    enum optionality optionality = optionality_of_load(group, position);
    if (optionality == OPTIONAL_PLUGIN ||
        (optionality == OPTIONAL_FEATURE && !(was_final && process_failed(group))))
        return IMPACT_HARMLESS;
    /* CUDA's libraries look for plug-ins of their own, and never die of a miss that is not CUDA's.
     */
    if (!concerns_cuda(fault, request))
        return was_final && !(fault->is_direct && is_cuda_library(fault->requester->name))
                   ? IMPACT_MAYBE_FATAL
                   : IMPACT_HARMLESS;
    return may_have_failed(group) ? IMPACT_MAYBE_FATAL : IMPACT_SURVIVED;
}

/* A launcher fails because its rank did, whatever it could not load itself before starting it. */
static bool launched_a_failed_rank(const struct snapshot *snapshot,
                                   const struct process_group *group)
{
    return group->is_first && !has_rank(group) &&
           ANY(other, snapshot->groups, has_rank(other) && process_failed(other));
}

/* Of the last load that failed, the fault that the loader's message names, or else its first. */
static bool is_nearer_the_end(const struct process_group *group, const struct fault *fault,
                              const struct fault *other)
{
    if (!other || fault->request_index != other->request_index)
        return !other || fault->request_index > other->request_index;
    const char *error = group->requests.items[fault->request_index]->error;
    const char *named = or_else(fault->symbol, or_else(fault->version, fault->name)),
               *other_named = or_else(other->symbol, or_else(other->version, other->name));
    return named && other_named && contains(error, named) && !contains(error, other_named);
}

struct weighing weigh_group(const struct snapshot *snapshot, const struct process_group *group)
{
    const struct history history = history_of(snapshot, group);
    enum impact_level *fates = arena_allocate(group->faults.count * sizeof *fates),
                      *last_fate = NULL;
    const struct fault *last = NULL;
    bool is_bystander = group->faults.count && launched_a_failed_rank(snapshot, group);
    for (size_t i = 0; i < group->faults.count; i++) {
        const struct fault *fault = group->faults.items[i];
        fates[i] = weigh(&history, i);
        if (is_bystander && fates[i] == IMPACT_MAYBE_FATAL)
            fates[i] = fate_if_survived(fault, group->requests.items[fault->request_index]);
        if (fates[i] == IMPACT_MAYBE_FATAL && came_last(&history, fault) &&
            is_nearer_the_end(group, fault, last))
            last = fault, last_fate = &fates[i];
    }
    struct weighing weighing = {
        fates, run_failed(group) && !last ? IMPACT_MAYBE_FATAL : IMPACT_SURVIVED,
        has_rank(group) && was_stopped(group) ? IMPACT_MAYBE_FATAL : IMPACT_FATAL,
        history.last_progress};
    if (snapshot->source != SOURCE_TRACE)
        return weighing;
    /* What the program survived did not stop it, if a later load did. cuBLASLt asks for the driver
     * while it loads, whether or not the program wants a GPU. */
    for (size_t i = 0; i < group->faults.count; i++) {
        const struct fault *fault = group->faults.items[i];
        bool was_routine =
            fault->is_direct && matches_any(library_stem(fault->requester->name),
                                            "libcublas* libcusparseLt libcufile libcupti");
        if (fates[i] == IMPACT_MAYBE_FATAL && !fault->is_lazy && !came_last(&history, fault) &&
            (last || was_routine))
            fates[i] = IMPACT_SURVIVED;
        if (fates[i] == IMPACT_SURVIVED && was_routine && is_driver_library(fault->name) &&
            fault->kind == FAULT_NOT_FOUND && !came_last(&history, fault) &&
            !group->machine->has_nvidia_card)
            fates[i] = IMPACT_MINOR;
    }
    if (last_fate)
        *last_fate = weighing.of_last_failure;
    return weighing;
}
