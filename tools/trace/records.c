/* Each read_ function applies one kind of record, which docs/formats.md describes, to the process
 * that wrote it. A pid can run several programs in turn, so a process is known by its pid and its
 * image: the time at which the shim started in it. */
#include "trace/records.h"

#include "knowledge/libraries.h"
#include "model/schema.h"

#include <cudatrace/trace.h>
#include <dlfcn.h>
#include <errno.h>
#include <sys/param.h>

#define LONGEST_LINE (4UL << 20)
#define LONGEST_OUTPUT (64UL << 10) /* several times what the shim writes */
#define MOST_DRIVER_ERRORS 1024
#define MOST_CONTEXTS 256
#define MOST_LIMITS 16
#define MOST_INHERITED_EVENTS 2000000
#define MOST_OBJECTS 32768 /* about all that the default limit on mappings lets a process hold */

/* An exec that may yet turn out to have failed. */
struct exec {
    struct traced_process *owner; /* the process that made the call, or its vfork parent */
    struct traced_process *child; /* stands for the new program until that writes a record */
    struct event *failure;        /* of an earlier try along the same PATH */
};

static const char *text_field(struct reader *reader, const char *key)
{
    return map_intern(&reader->strings, json_get_text(reader->record, key));
}

static long number_field(const struct reader *reader, const char *key)
{
    return json_get_integer(reader->record, key);
}

static bool is_event(const struct reader *reader, const char *events)
{
    return matches_any(json_get_text(reader->record, "e"), events);
}

static const char *process_key(const struct reader *reader, long pid)
{
    return format("%ld.%ld", pid, number_field(reader, "image"));
}

static struct traced_process *add_process(struct reader *reader, struct traced_process *process)
{
    map_put(&reader->by_pid, format("%ld", process->pid), process);
    return PUSH(reader->trace->processes, process);
}

/* Threads can write before the start record does, so any record may be a process's first. */
static struct traced_process *process_with_pid(struct reader *reader, long pid)
{
    const char *key = process_key(reader, pid);
    struct traced_process *process = map_get(&reader->by_identity, key);
    if (process)
        return process;
    struct traced_process *before = map_get(&reader->by_pid, format("%ld", pid));
    if (before && before->is_exec_only)
        before->ending.kind = ENDING_EXEC;
    long image = number_field(reader, "image");
    process = NEW(struct traced_process, pid, .image = image, .time = image);
    map_put(&reader->by_identity, key, process);
    return add_process(reader, process);
}

static struct traced_process *writing_process(struct reader *reader)
{
    return process_with_pid(reader, number_field(reader, "pid"));
}

static variable_list variables_in_record(struct reader *reader)
{
    variable_list variables = {0};
    const json_t *values = json_object_get(reader->record, "env");
    for (const char *name = TRACE_VARIABLES; *name; name = trace_next_name(name))
        if (json_get_text(values, name))
            PUSH(variables, NEW(struct variable, name,
                                map_intern(&reader->strings, json_get_text(values, name))));
    return variables;
}

static struct event *add_event(struct traced_process *process, enum request_kind kind,
                               const char *name)
{
    return PUSH(process->events,
                NEW(struct event, .request = {.kind = kind, .name = or_else(name, "")}));
}

/* A record past one of our limits counts as a damaged line. */
static bool skips_record(struct reader *reader, bool is_past_limit)
{
    if (is_past_limit)
        reader->trace->damaged_lines++;
    return is_past_limit;
}

static void read_start(struct reader *reader)
{
    struct traced_process *process = writing_process(reader);
    process->parent = number_field(reader, "parent");
    process->program = or_else(text_field(reader, "exe"), text_field(reader, "invoked"));
    process->invoked = text_field(reader, "invoked");
    process->argv0 = text_field(reader, "argv0");
    process->script = text_field(reader, "script");
    process->python_flags = text_field(reader, "python_flags");
    process->directory = text_field(reader, "cwd");
    process->address_limit = number_field(reader, "address_limit");
    process->variables = variables_in_record(reader);
}

/* The child begins with what its parent had loaded at the fork. The record may come much later, so
 * it has the number of dlopens that the parent had made by then. */
static void read_fork(struct reader *reader)
{
    const struct traced_process *parent = process_with_pid(reader, number_field(reader, "parent"));
    struct traced_process *child = writing_process(reader);
    if (skips_record(reader, reader->inherited_events > MOST_INHERITED_EVENTS) || child == parent)
        return;
    *child = (struct traced_process){.pid = child->pid,
                                     .parent = parent->pid,
                                     .image = parent->image,
                                     .is_fork = true,
                                     .program = parent->program,
                                     .invoked = parent->invoked,
                                     .argv0 = parent->argv0,
                                     .script = parent->script,
                                     .python_flags = parent->python_flags,
                                     .directory = parent->directory,
                                     .variables = parent->variables,
                                     .later_variables = parent->later_variables,
                                     .address_limit = parent->address_limit,
                                     .opens = (int32_t)number_field(reader, "opens"),
                                     .has_driver_log = parent->has_driver_log};
    long opens_before_fork = number_field(reader, "opens"), opens = 0;
    EACH (event, parent->events) {
        if (event->request.kind == REQUEST_DLOPEN && opens++ >= opens_before_fork)
            break;
        if (event->request.kind != REQUEST_SYMBOL && event->request.kind != REQUEST_EXEC)
            PUSH(child->events, arena_copy(event, sizeof *event))->request.is_inherited = true;
    }
    PUSH_ALL(child->objects, parent->objects);
    reader->inherited_events += parent->events.count + parent->objects.count;
}

static void read_object(struct reader *reader)
{
    struct traced_process *process = writing_process(reader);
    const char *path = text_field(reader, "path");
    if (skips_record(reader, process->objects.count >= MOST_OBJECTS) || !path)
        return;
    PUSH(process->objects, NEW(struct traced_object, path, (uint64_t)number_field(reader, "start"),
                               (uint64_t)number_field(reader, "end"), number_field(reader, "size"),
                               number_field(reader, "mtime"), process->last_open));
    process->has_cuda_event |= is_cuda_library(path);
}

/* The key of a dlopen, which a process shares with its forks unless `is_per_process`. */
static const char *open_key(const struct reader *reader, bool is_per_process)
{
    const char *shared =
        format("%ld.%ld", number_field(reader, "image"), number_field(reader, "id"));
    return is_per_process ? format("%ld.%s", number_field(reader, "pid"), shared) : shared;
}

static void read_open(struct reader *reader)
{
    struct traced_process *process = writing_process(reader);
    struct event *event = add_event(process, REQUEST_DLOPEN, text_field(reader, "name"));
    process->last_open = &event->request;
    event->caller = (uint64_t)number_field(reader, "caller");
    process->opens++;
    event->request.is_in_streak = number_field(reader, "streak");
    event->request.time = number_field(reader, "time");
    event->request.dlopen_flags = number_field(reader, "flags");
    event->request.directory = text_field(reader, "cwd");
    event->request.later_library_path = variable_of(process->later_variables, "LD_LIBRARY_PATH");
    event->request.is_in_other_namespace = is_event(reader, "dlmopen");
    map_put(&reader->opens, open_key(reader, true), event);
    map_put(&reader->opens, open_key(reader, false), event);
    process->has_cuda_event |=
        is_cuda_library(event->request.name) && !(event->request.dlopen_flags & RTLD_NOLOAD);
}

/* Gives a dlopen its outcome. The shim writes a repeated dlopen only once, but writes each
 * different outcome, so a second outcome becomes a new event. So does the outcome of a dlopen that
 * a forked child repeats after its parent. */
static void read_outcome(struct reader *reader)
{
    struct traced_process *process = writing_process(reader);
    enum outcome outcome = is_event(reader, "opened") ? OUTCOME_RESOLVED : OUTCOME_FAILED;
    struct event *own = map_get(&reader->opens, open_key(reader, true));
    struct event *event = own ? own : map_get(&reader->opens, open_key(reader, false));
    if (!event)
        return;
    const struct request *before = &event->request;
    if (!own || (before->outcome && (before->outcome != outcome || before->error))) {
        event = PUSH(process->events, arena_copy(event, sizeof *event));
        process->last_open = &event->request;
        map_put(&reader->opens, open_key(reader, true), event);
    }
    event->request.outcome = outcome;
    event->request.path = equal(text_field(reader, "path"), "") ? NULL : text_field(reader, "path");
    event->request.error = text_field(reader, "error");
    process->has_cuda_event |= contains(event->request.error, "undefined symbol: cu") ||
                               is_cuda_library(until(event->request.error, ":"));
}

static void read_lookups(struct reader *reader)
{
    struct traced_process *process = writing_process(reader);
    enum outcome outcome = is_event(reader, "hits") ? OUTCOME_RESOLVED : OUTCOME_FAILED;
    const json_t *entries = json_object_get(reader->record, "symbols"), *entry;
    for (size_t i = 0; (entry = json_array_get(entries, i)); i++) {
        const char *symbol = text_of_json(json_array_get(entry, 1));
        long version = json_integer_value(json_array_get(entry, 2));
        if (!symbol)
            continue;
        struct event *event =
            add_event(process, REQUEST_SYMBOL,
                      map_intern(&reader->strings, text_of_json(json_array_get(entry, 0))));
        event->request.outcome = outcome;
        event->symbol =
            map_intern(&reader->strings, version ? format("%s@%ld", symbol, version) : symbol);
        event->caller = (uint64_t)json_integer_value(json_array_get(entry, 3));
    }
}

static void read_init(struct reader *reader)
{
    struct traced_process *process = writing_process(reader);
    struct event *event = add_event(process, REQUEST_INIT, "cuInit");
    event->request.init_status = number_field(reader, "status");
    event->request.outcome = event->request.init_status ? OUTCOME_FAILED : OUTCOME_RESOLVED;
    event->request.visible_devices = text_field(reader, "visible_devices");
    event->caller = (uint64_t)number_field(reader, "caller");
    event->function = (uint64_t)number_field(reader, "function");
    process->has_cuda_event = true;
    process->init_time = 0;
}

static void read_init_call(struct reader *reader)
{
    struct traced_process *process = writing_process(reader);
    process->init_time = number_field(reader, "time");
    process->watches_contexts = process->has_cuda_event = true;
}

/* The process that a record of cudatrace's own is about; NULL if it has no record itself. */
static struct traced_process *observed_process(const struct reader *reader)
{
    return map_get(&reader->by_pid, format("%ld", number_field(reader, "process")));
}

/* The driver numbers the GPUs by their place in CUDA_VISIBLE_DEVICES, as that was at cuInit. */
static long gpu_with_ordinal(const struct traced_process *process, long ordinal)
{
    const struct event *init = FIND(event, process->events, event->request.kind == REQUEST_INIT);
    string_list visible = split(init ? init->request.visible_devices : NULL, ",");
    bool is_numbered =
        (size_t)ordinal < visible.count && matches_any(visible.items[ordinal], "[0-9]*");
    return is_numbered ? leading_number(visible.items[ordinal]) : ordinal;
}

static void read_context(struct reader *reader)
{
    struct traced_process *process =
        is_event(reader, "context") ? writing_process(reader) : observed_process(reader);
    if (!process || skips_record(reader, process->contexts.count >= MOST_CONTEXTS))
        return;
    struct context *context = NEW(struct context, 0);
    if (json_object_get(reader->record, "device_file"))
        context->device_file = format("/dev/nvidia%ld", number_field(reader, "device_file"));
    else
        context->gpu = gpu_with_ordinal(process, number_field(reader, "device"));
    add_context(&process->contexts, context);
}

static void read_wait(struct reader *reader)
{
    struct traced_process *process = observed_process(reader);
    if (process)
        process->wait = wait_from_json(json_object_get(reader->record, "wait"));
}

static void read_stack(struct reader *reader)
{
    struct traced_process *process = observed_process(reader);
    struct thread_stack *stack = thread_from_json(json_object_get(reader->record, "stack"));
    long signal = number_field(reader, "signal");
    if (!process || !stack)
        return;
    if (!is_crash_signal(signal)) {
        process->threads = LIST_OF(thread_stack_list, stack);
        process->wait = process->wait ?: wait_in_interrupted(stack->frames);
    } else if (!process->crash) {
        process->crash = NEW(struct crash, signal, stack->thread, .frames = stack->frames);
        process->ending = (struct ending){ENDING_SIGNAL, signal};
        process->end_order = ++reader->trace->endings;
    }
}

static void read_limit(struct reader *reader)
{
    if (reader->trace->limits.count < MOST_LIMITS)
        add_unique(&reader->trace->limits, text_field(reader, "text"));
}

static void read_unload(struct reader *reader)
{
    add_event(writing_process(reader), REQUEST_UNLOAD, text_field(reader, "path"));
}

static void read_setenv(struct reader *reader)
{
    static const char *const watched[] = {TRACE_WATCHED_VARIABLES};
    EACH_ROW (name, watched)
        if (equal(text_field(reader, "name"), *name))
            set_variable(&writing_process(reader)->later_variables, *name,
                         text_field(reader, "value"));
}

/* Converts the offset in field `key` to one in a piece of `length` bytes that begins at `at`. */
static size_t offset_in_piece(const struct reader *reader, const char *key, long at, size_t length)
{
    long offset = number_field(reader, key);
    return offset <= at ? 0 : MIN((size_t)(offset - at), length);
}

static void read_output(struct reader *reader)
{
    struct traced_process *process = writing_process(reader);
    const char *text = or_else(json_get_text(reader->record, "text"), "");
    size_t length = strlen(text);
    long at = number_field(reader, "at");
    if (at < 0 || at > 1L << 53 || process->output.length + length > LONGEST_OUTPUT)
        return;
    bool follows_gap = at > process->output_end; /* so its first line is incomplete */
    if (follows_gap)
        append(&process->output, "\n" OUTPUT_GAP "\n");
    append(&process->output, follows_gap ? or_else(after(text, "\n"), text) : text);
    size_t from = offset_in_piece(reader, "redirected_at", at, length),
           to = offset_in_piece(reader, "redirected_end", at, length);
    if (from < to)
        append_bytes(&process->redirected_output, text + from, to - from);
    process->output_end = at + (long)length;
    process->opens_at_output = number_field(reader, "opens");
    process->serial_at_output = number_field(reader, "serial");
    process->lacks_end_of_output = number_field(reader, "more");
}

static void read_listening(struct reader *reader)
{
    writing_process(reader)->has_driver_log = true;
}

static void read_driver_error(struct reader *reader)
{
    struct traced_process *process = writing_process(reader);
    long id = number_field(reader, "id");
    const char *text = text_field(reader, "text"); /* only in the first record with this id */
    struct traced_driver_error *error = FIND(known, process->driver_errors, known->id == id);
    if (!error) {
        if (!text || process->driver_errors.count >= MOST_DRIVER_ERRORS)
            return;
        error = PUSH(process->driver_errors, NEW(struct traced_driver_error, id, .text = text));
        const json_t *callers = json_object_get(reader->record, "callers");
        for (size_t i = 0; i < COUNT(error->callers); i++)
            error->callers[i] = (uint64_t)json_integer_value(json_array_get(callers, i));
    }
    error->count = (int32_t)number_field(reader, "count");
    error->serial = number_field(reader, "serial");
    error->opens = number_field(reader, "opens");
}

static struct ending ending_in_record(const struct reader *reader)
{
    long signal = number_field(reader, "signal");
    return signal ? (struct ending){ENDING_SIGNAL, signal}
                  : (struct ending){ENDING_EXIT, number_field(reader, "status")};
}

static void read_exit(struct reader *reader)
{
    writing_process(reader)->ending = ending_in_record(reader);
    writing_process(reader)->end_order = ++reader->trace->endings;
}

static void read_run_ending(struct reader *reader)
{
    struct traced_process *last =
        map_get(&reader->by_pid, format("%ld", number_field(reader, "child")));
    reader->trace->ending = ending_in_record(reader);
    reader->trace->end_time = number_field(reader, "time");
    if (last) {
        last->ending = reader->trace->ending;
        last->end_order = ++reader->trace->endings;
    }
}

static void mark_exec_failed(struct reader *reader, struct exec *exec, long error)
{
    exec->child->ending.kind = ENDING_EXEC;
    exec->child->has_failed_to_exec = true;
    if (exec->owner->pid == exec->child->pid) {
        exec->owner->ending.kind = ENDING_UNKNOWN;
        map_put(&reader->by_pid, format("%ld", exec->owner->pid), exec->owner);
    }
    const char *file = exec->child->invoked;
    if (exec->failure) /* shells and Python walk PATH themselves, one exec for each directory */
        exec->failure->request.name = base_name(file);
    else
        exec->failure = add_event(exec->owner, REQUEST_EXEC, file);
    struct request *request = &exec->failure->request;
    request->outcome = OUTCOME_FAILED;
    request->exec_errno = request->exec_errno == EACCES ? EACCES : error;
    /* The text for an unknown number lasts only until the next call. */
    request->error = map_intern(&reader->strings, strerror((int)request->exec_errno));
    request->exec_search_path =
        or_else(exec->child->search, variable_of(exec->child->variables, "PATH"));
    request->directory = exec->child->directory;
    exec->owner->has_cuda_event |= is_cuda_tool(file);
}

/* An exec is recorded before the call, so it counts as a success until an "exec_failed" follows.
 * The new program is added at once, as `is_exec_only`, as it may die before its first record. */
static void read_exec(struct reader *reader)
{
    bool is_spawn = is_event(reader, "spawn");
    long pid = number_field(reader, "pid"),
         new_pid = is_spawn ? number_field(reader, "child") : pid;
    struct traced_process *owner = process_with_pid(reader, number_field(reader, "owner"));
    owner->parent = owner->parent ? owner->parent : number_field(reader, "owner_parent");
    const char *file = or_else(text_field(reader, "file"), "");
    struct exec *previous = map_get(&reader->execs, process_key(reader, pid));
    struct exec *exec = NEW(struct exec, .owner = owner);
    if (previous && previous->failure && !is_spawn && strchr(file, '/') &&
        equal(base_name(previous->child->invoked), base_name(file))) {
        exec->failure = previous->failure;
        exec->failure->request.outcome = OUTCOME_RESOLVED;
    }
    /* posix_spawn is recorded once it returns, which can be after the child's own start. */
    struct traced_process *before = map_get(&reader->by_pid, format("%ld", new_pid));
    if (is_spawn && before && before->image > owner->image && !has_ended(before->ending) &&
        before->program)
        return;
    if (before && !is_spawn)
        before->ending.kind = ENDING_EXEC;
    exec->child = add_process(
        reader, NEW(struct traced_process, .pid = new_pid,
                    .parent = owner->pid == new_pid ? owner->parent : owner->pid,
                    .time = number_field(reader, "time"), .is_exec_only = true, .invoked = file,
                    .search = text_field(reader, "search"), .directory = text_field(reader, "cwd"),
                    .address_limit = number_field(reader, "address_limit"),
                    .variables = variables_in_record(reader)));
    map_put(&reader->execs, process_key(reader, pid), exec);
    if (number_field(reader, "errno"))
        mark_exec_failed(reader, exec, number_field(reader, "errno"));
}

static void read_exec_failure(struct reader *reader)
{
    struct exec *exec = map_get(&reader->execs, process_key(reader, number_field(reader, "pid")));
    if (exec)
        mark_exec_failed(reader, exec, number_field(reader, "errno"));
}

static void read_gap(struct reader *reader)
{
    enum gap gap = equal(text_field(reader, "kept"), "failures") ? GAP_ROUTINE : GAP_FAILURES;
    reader->trace->gap = is_event(reader, "cap") ? GAP_END : MAX(gap, reader->trace->gap);
}

static void read_doctor(struct reader *reader)
{
    reader->trace->is_doctor_run = true;
}

static const struct {
    const char *events;
    void (*read)(struct reader *);
} record_readers[] = {
    {"object", read_object},
    {"dlopen dlmopen", read_open},
    {"opened failed", read_outcome},
    {"hits misses", read_lookups},
    {"start", read_start},
    {"fork", read_fork},
    {"cuInit", read_init},
    {"cuInit_called", read_init_call},
    {"context context_seen", read_context},
    {"waiting", read_wait},
    {"stack", read_stack},
    {"not_seen", read_limit},
    {"unloaded", read_unload},
    {"setenv", read_setenv},
    {"exit", read_exit},
    {"exec spawn", read_exec},
    {"exec_failed", read_exec_failure},
    {"ended", read_run_ending},
    {"cap thinned", read_gap},
    {"output", read_output},
    {"listening", read_listening},
    {"driver_error", read_driver_error},
    {"doctor", read_doctor},
};

long read_record(struct reader *reader, const char *line, size_t length)
{
    json_t *record = length <= LONGEST_LINE ? json_loadb(line, length, 0, NULL) : NULL;
    long version = json_get_integer(record, "v");
    reader->record = record;
    if (version == TRACE_FORMAT) {
        reader->trace->host = or_else(reader->trace->host, text_field(reader, "host"));
        EACH_ROW (row, record_readers)
            if (is_event(reader, row->events))
                row->read(reader);
    }
    json_decref(record);
    return version;
}
