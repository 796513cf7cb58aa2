#include "collect/replay.h"

#include "collect/compilers.h"
#include "collect/faults.h"
#include "collect/mapped_files.h"
#include "knowledge/libraries.h"
#include "system/elf/device_code.h"
#include "system/library/describe.h"
#include "system/loader/binding.h"
#include "system/loader/search.h"

#include <dlfcn.h>
#include <signal.h>

#define LOADER_EXIT_STATUS 127

struct kept_load {
    struct load *load;
    long index;
};

struct replay {
    struct process_group *group;
    struct replay_options options;
    struct model model;
    struct evidence evidence;
    struct observed *observed;
    LIST(struct kept_load) kept;
    struct map listed, distinct;
};

static void add_rivals(const struct replay *replay, struct library *library,
                       const struct object *object)
{
    place_list places = search_places(&replay->model, object->needed_by, library->name);
    struct map known = {0};
    map_add(&known, object->file->path);
    EACH (place, places) {
        if (place->file->state != FILE_OK || !map_add(&known, place->file->path))
            continue;
        struct library *rival = PUSH(library->later_copies,
                                     describe_library(replay->model.root, library->name,
                                                      tidy_path(replay->model.root, place->path)));
        rival->rule = place->rule;
        rival->entry = place->entry;
        rival->is_replaceable = others_can_replace(replay->model.root, rival->path);
    }
}

static void list_object(struct replay *replay, const struct object *object, long request_index)
{
    if (!map_add(&replay->listed, object->path))
        return;
    struct library *library =
        PUSH(replay->group->libraries, describe_object(replay->model.root, object));
    library->request_index = request_index;
    library->calls_driver =
        !comes_with_driver(object->name) && elf_imports_symbol(object->file, "cuInit");
    library->wraps_dlopen =
        !request_index && object != replay->model.program &&
        !matches_any(library_stem(object->name), "libc libdl libc-* libdl-* libcudatrace") &&
        elf_find_symbol_named(object->file, "dlopen", NULL);
    /* That a wheel's own file wins is never a fault, and only a long report lists the losers. */
    bool is_as_meant = replay->model.root->is_brief && replay->options.mode == REPLAY_CHECK &&
                       site_packages_of(library->path) &&
                       (library->rule == SEARCH_RPATH || library->rule == SEARCH_RUNPATH);
    if (is_cuda_library(object->name) && object->needed_by && !is_as_meant)
        add_rivals(replay, library, object);
    const struct traced_object *seen =
        replay->observed ? sighting_of(replay->observed, object->file) : NULL;
    if (seen && has_changed_since(seen, object->file))
        *library = (struct library){.name = library->name,
                                    .path = library->path,
                                    .needed_by = library->needed_by,
                                    .request_index = request_index,
                                    .has_changed = true};
}

static void list_needed(struct replay *replay, const struct load *load, bool is_inherited)
{
    EACH (edge, load->edges) {
        const char *path = edge->to ? edge->to->path : NULL;
        bool is_reuse = edge->to && edge->to->needed_by != edge->by;
        if (edge->is_direct || (is_reuse && !is_cuda_library(edge->name)) ||
            !map_add(&replay->distinct,
                     format("%s\n%s\n%s", edge->name, edge->by->path, or_else(path, ""))))
            continue;
        struct request *request =
            NEW(struct request, REQUEST_NEEDED, path ? OUTCOME_RESOLVED : OUTCOME_FAILED,
                edge->name, edge->by->path, path, .is_inherited = is_inherited);
        if (!path || is_cuda_library(edge->name))
            request->steps = steps_of(replay->model.root, edge);
        if (!path)
            request->error = edge->blocker ? or_else(edge->blocker->file->detail, "it is a program")
                                           : "not found";
        PUSH(replay->group->requests, request);
    }
}

static void list_unbound(const struct replay *replay, const struct load *load)
{
    EACH (problem, load->problems)
        if (problem->kind == PROBLEM_NO_SYMBOL && replay->options.mode == REPLAY_CHECK)
            PUSH(replay->group->undefined_symbols,
                 NEW(struct undefined_symbol, problem->import->name, problem->version,
                     problem->by->path));
}

static void keep(struct replay *replay, struct load *load, long index, int flags)
{
    model_keep_load(&replay->model, load, flags);
    EACH (object, load->added)
        list_object(replay, object, index);
    PUSH(replay->kept, NEW(struct kept_load, load, index));
}

/* The listing is needed only at the end, and costs about as much as the symbols do. */
static void begin_device_code(const struct replay *replay, const struct load *load)
{
    elf_file_list files = {0};
    EACH (object, load->added)
        if (replay->options.mode != REPLAY_TRIAL && !replay->group->lacks_device_code &&
            object->file->state == FILE_OK)
            PUSH(files, object->file);
    elf_prefetch_device_code(replay->model.root, files);
}

static void replay_start(struct replay *replay)
{
    struct process_group *group = replay->group;
    bool started = replay->observed && !replay->observed->process->is_exec_only;
    if (replay->observed)
        replay->observed->may_overrule = started;
    struct request *request =
        PUSH(group->requests, NEW(struct request, REQUEST_START, OUTCOME_RESOLVED, group->program,
                                  .path = group->program, .is_inherited = group->is_fork));
    /* Python and ctypes bind every symbol as they load a library. */
    replay->model.binds_now |= replay->options.mode != REPLAY_TRACE &&
                               !elf_open(replay->model.root, group->program)->is_program;
    struct load *load = model_start_program(&replay->model, group->program);
    begin_device_code(replay, load);
    list_needed(replay, load, group->is_fork);
    if (!started) {
        check_bindings(&replay->model, load);
        list_unbound(replay, load);
        add_faults(&replay->evidence, load, 0,
                   replay->options.mode != REPLAY_TRACE || group->is_first);
        bool fails = load_fails(load) || (replay->options.mode != REPLAY_TRIAL &&
                                          add_unmappable(&replay->evidence, load));
        request->outcome = fails ? OUTCOME_FAILED : OUTCOME_RESOLVED;
    }
    keep(replay, load, 0, RTLD_GLOBAL);
}

static struct object *object_for_path(const struct replay *replay, const char *path)
{
    const struct elf_file *file = path ? elf_open(replay->model.root, path) : NULL;
    struct object *object = file ? model_object_for(&replay->model, file) : NULL;
    /* In a trial, another copy may have taken its place. */
    return object || !file
               ? object
               : model_object_named(&replay->model, or_else(file->soname, base_name(path)));
}

static struct object *caller_of(struct replay *replay, const struct request *request)
{
    struct object *caller = object_for_path(replay, request->by);
    if (!caller && request->by && replay->observed &&
        elf_open(replay->model.root, request->by)->state == FILE_OK)
        list_object(replay, caller = model_add_loaded(&replay->model, request->by),
                    (long)replay->group->requests.count);
    return caller ? caller : replay->model.program;
}

static bool error_matches(const struct load *load, const char *error)
{
    EACH (problem, load->problems) {
        const char *subject = problem->kind == PROBLEM_NO_LIBRARY ? base_name(problem->edge->name)
                              : problem->import                   ? problem->import->name
                                                                  : problem->version;
        if (!problem->is_lazy && (contains(error, subject) ||
                                  (problem->kind == PROBLEM_NO_LIBRARY && problem->edge->blocker)))
            return true;
    }
    return false;
}

/* Settles a request whose outcome the trace lacks, by what was mapped afterwards. */
static enum outcome infer_outcome(const struct replay *replay, struct load *load)
{
    const struct traced_object *seen =
        load->target && replay->observed ? sighting_of(replay->observed, load->target->file) : NULL;
    if ((load->target && !load->added.count) || (seen && seen->after == replay->observed->current))
        return OUTCOME_RESOLVED;
    check_bindings(&replay->model, load);
    if (load_fails(load))
        return OUTCOME_FAILED;
    if (seen || !replay->observed)
        return OUTCOME_RESOLVED;
    /* Another preload's dlopen can use up the shim's one chance to read the error. */
    EACH (library, replay->group->libraries)
        if (library->wraps_dlopen && replay->group->ending.kind == ENDING_EXIT)
            return OUTCOME_FAILED;
    return OUTCOME_UNKNOWN;
}

/* The shim records the outcome of a load by path at once, unless the process dies inside it. */
static bool died_inside(const struct replay *replay, const struct request *request)
{
    const struct observed *observed = replay->observed;
    long signal = replay->group->ending.kind == ENDING_SIGNAL ? replay->group->ending.number : 0;
    if (!observed || observed->current != observed->process->last_open ||
        observed->current->is_in_streak || request->outcome != OUTCOME_UNKNOWN ||
        !strchr(request->name, '/') || strchr(request->name, '$'))
        return false;
    EACH (earlier, replay->group->requests)
        if (earlier->is_in_other_namespace)
            return false;
    if (ANY(library, replay->group->libraries, library->wraps_dlopen))
        return false;
    return signal == SIGSEGV || signal == SIGILL || signal == SIGFPE || signal == SIGABRT;
}

static void settle_open(struct replay *replay, struct request *request, struct load *load,
                        long index)
{
    request->never_returned = died_inside(replay, request);
    if (request->never_returned)
        request->outcome = OUTCOME_FAILED;
    if (!replay->observed || request->outcome == OUTCOME_UNKNOWN)
        request->outcome = infer_outcome(replay, load);
    else if (request->outcome == OUTCOME_FAILED)
        check_bindings(&replay->model, load);
    if (request->outcome == OUTCOME_FAILED &&
        (request->error ? !error_matches(load, request->error) : !load_fails(load)))
        add_refusal(&replay->evidence, load, index, request->error);
    else if (request->outcome == OUTCOME_FAILED || !replay->observed)
        add_faults(&replay->evidence, load, index, !replay->observed);
}

/* A library asks for its own parts by its own full version. Where a trial has put another copy in
 * its place, that copy would ask by the soname, or by a name that cannot be known: NULL. */
static const char *name_asked_by(struct root *root, const struct object *caller,
                                 const struct request *recorded)
{
    if (!recorded->by || caller->file == elf_open(root, recorded->by))
        return recorded->name;
    const char *name = recorded->path && !strchr(recorded->name, '/')
                           ? or_else(elf_open(root, recorded->path)->soname, recorded->name)
                           : recorded->name;
    return split(library_suffix(name), ".").count > 2 ? NULL : name;
}

static void replay_open(struct replay *replay, const struct request *recorded)
{
    int flags = (int)recorded->dlopen_flags;
    struct request *request = arena_copy(recorded, sizeof *recorded);
    struct object *caller = caller_of(replay, recorded);
    request->by = caller->path;
    if (replay->options.mode == REPLAY_TRIAL &&
        !(request->name = name_asked_by(replay->model.root, caller, recorded)))
        return;
    if (recorded->is_in_other_namespace) {
        PUSH(replay->group->requests, request);
        return;
    }
    replay->model.working_directory = or_else(recorded->directory, replay->group->directory);
    if (replay->observed)
        replay->observed->may_overrule = recorded->outcome != OUTCOME_FAILED;
    else
        request->error = NULL;
    struct load *load = model_dlopen(&replay->model, request->name, flags, caller);
    if ((flags & RTLD_NOLOAD) && (!load->target || load->added.count)) {
        model_discard_load(load);
        return;
    }
    begin_device_code(replay, load);
    long index = (long)replay->group->requests.count;
    PUSH(replay->group->requests, request);
    settle_open(replay, request, load, index);
    bool has_failed = request->outcome == OUTCOME_FAILED;
    if (request->outcome == OUTCOME_RESOLVED && load->target)
        request->path = load->target->path;
    else if (request->outcome != OUTCOME_RESOLVED)
        request->path = NULL;
    request->steps = has_failed || is_cuda_library(request->name)
                         ? steps_of(replay->model.root, load->edges.items[0])
                         : (step_list){0};
    list_needed(replay, load, request->is_inherited);
    if (!has_failed ||
        (replay->options.mode == REPLAY_TRIAL && recorded->outcome == OUTCOME_RESOLVED))
        keep(replay, load, index, flags);
    else
        model_discard_load(load);
}

static void replay_other(struct replay *replay, const struct request *recorded)
{
    struct request *request = arena_copy(recorded, sizeof *recorded);
    struct object *by = object_for_path(replay, request->by),
                  *subject = object_for_path(replay, request->path);
    request->by = by ? by->path : request->by;
    if (request->kind == REQUEST_SYMBOL && !subject)
        subject = model_object_named(&replay->model, request->name);
    request->path = subject ? subject->path : request->path;
    if (request->kind == REQUEST_UNLOAD && (subject = object_for_path(replay, request->name)))
        model_unload(&replay->model, subject);
    PUSH(replay->group->requests, request);
    if (seeks_tool(replay->group, request))
        add_missing_tool(&replay->evidence, request, (long)replay->group->requests.count - 1);
}

/* Lazy binding ends a process with no record, so each load that worked is checked for it. */
static void check_lazy_symbols(struct replay *replay)
{
    EACH (kept, replay->kept) {
        if (kept->load->binds_now || (kept->index == 0 && replay->observed->process->is_exec_only))
            continue;
        kept->load->problems.count = 0;
        check_bindings(&replay->model, kept->load);
        if (!load_fails(kept->load))
            add_faults(&replay->evidence, kept->load, kept->index, true);
    }
}

/* Most misses of dlsym are tests for a feature, but one that came last may have been fatal. The
 * driver has its own rule. */
static void check_last_lookup(struct replay *replay)
{
    const request_list *requests = &replay->group->requests;
    size_t index = requests->count - 1;
    while (index && requests->items[index]->kind != REQUEST_SYMBOL)
        index--;
    const struct request *last = requests->items[index];
    if (!index || !may_be_fatal_miss(last) || is_driver_library(last->name))
        return;
    const struct object *library = object_for_path(replay, last->path),
                        *by = object_for_path(replay, last->by);
    const char *symbol = LAST(last->symbols);
    if (library && by && !elf_find_symbol_named(library->file, symbol, NULL))
        add_failed_lookup(&replay->evidence, by, library, symbol, (long)index);
}

static void list_unexplained_objects(struct replay *replay)
{
    EACH (seen, replay->observed->process->objects) {
        const struct elf_file *file = elf_open(replay->model.root, seen->path);
        if (file->state == FILE_OK && !map_get(&replay->model.by_file, file->path))
            list_object(replay, model_add_loaded(&replay->model, seen->path), 0);
        else if (file->state != FILE_OK && is_library_name(seen->path) &&
                 map_add(&replay->listed, seen->path))
            PUSH(replay->group->libraries,
                 NEW(struct library, base_name(seen->path), seen->path, .has_changed = true));
    }
}

void replay(struct root *root, struct process_group *group, request_list script,
            struct replay_options options)
{
    const char *bind_now = variable_of(group->variables, "LD_BIND_NOW");
    struct replay replay = {
        .group = group,
        .options = options,
        .model = {root,
                  .config = loader_config_for(root, elf_open(root, group->program)->interpreter,
                                              variable_of(group->variables, "GLIBC_TUNABLES")),
                  .library_path = variable_of(group->variables, "LD_LIBRARY_PATH"),
                  .preload = variable_of(group->variables, "LD_PRELOAD"),
                  .working_directory = group->directory, .binds_now = bind_now && *bind_now,
                  .is_secure = group->is_secure,
                  .assumed_directories = group->assumed_directories}};
    replay.evidence = (struct evidence){.group = group, .model = &replay.model};
    if (options.mode == REPLAY_TRACE) {
        replay.model.context = replay.observed =
            observe(root, options.process, options.disagreements);
        replay.model.overrule = overrule_by_trace;
    }

    replay_start(&replay);
    EACH (request, script) {
        if (replay.observed) /* a trace's script is made of its events, each led by its request */
            replay.observed->current = (const struct event *)request;
        if (request->kind == REQUEST_DLOPEN)
            replay_open(&replay, request);
        else if (request->kind != REQUEST_NEEDED && request->kind != REQUEST_START)
            replay_other(&replay, request);
    }
    if (replay.observed) {
        list_unexplained_objects(&replay);
        if (group->ending.kind == ENDING_UNKNOWN ||
            (group->ending.kind == ENDING_EXIT && group->ending.number == LOADER_EXIT_STATUS))
            check_lazy_symbols(&replay);
    }
    if (options.mode == REPLAY_TRIAL || ended_badly(group->ending))
        check_last_lookup(&replay);
    add_drivers(&replay.evidence);
}
