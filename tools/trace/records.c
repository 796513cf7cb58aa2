#include "trace/records.h"

#include "knowledge/build_tools.h"
#include "knowledge/libraries.h"

#include <cudatrace/trace.h>
#include <dlfcn.h>
#include <errno.h>

#define LONGEST_LINE (4UL << 20)
#define LONGEST_OUTPUT (64UL << 10) /* several times what the shim writes */
#define MOST_DRIVER_ERRORS 1024
#define MOST_INHERITED_EVENTS 2000000
#define MOST_OBJECTS 32768 /* about all that the default limit on mappings lets a process hold */

/* An exec that may yet turn out to have failed. */
struct attempt {
    struct traced_process *owner, *child;
    struct event *failure; /* of an earlier try along the same PATH */
    const char *search;
};

static const char *text_at(struct reader *reader, const char *key)
{
    return map_intern(&reader->strings, json_get_text(reader->record, key));
}

static long number_at(const struct reader *reader, const char *key)
{
    return json_get_integer(reader->record, key);
}

static const char *identity(const struct reader *reader, long pid)
{
    return format("%ld.%ld", pid, number_at(reader, "image"));
}

static struct traced_process *add_process(struct reader *reader, long pid)
{
    struct traced_process *process =
        NEW(struct traced_process, .pid = pid, .image = number_at(reader, "image"));
    process->time = process->image;
    map_put(&reader->by_pid, format("%ld", pid), process);
    return PUSH(reader->trace->processes, process);
}

/* Threads can write before the start record does, so any record may be a process's first. */
static struct traced_process *process_numbered(struct reader *reader, long pid)
{
    const char *key = identity(reader, pid);
    if (!map_get(&reader->by_identity, key)) {
        struct traced_process *before = map_get(&reader->by_pid, format("%ld", pid));
        if (before && before->is_exec_only)
            before->ending.kind = ENDING_EXEC;
        map_put(&reader->by_identity, key, add_process(reader, pid));
    }
    return map_get(&reader->by_identity, key);
}

static struct traced_process *writer(struct reader *reader)
{
    return process_numbered(reader, number_at(reader, "pid"));
}

static variable_list variables_at(struct reader *reader)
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

static void read_start(struct reader *reader)
{
    struct traced_process *process = writer(reader);
    process->parent = number_at(reader, "parent");
    process->program = or_else(text_at(reader, "exe"), text_at(reader, "invoked"));
    process->invoked = text_at(reader, "invoked");
    process->argv0 = text_at(reader, "argv0");
    process->script = text_at(reader, "script");
    process->directory = text_at(reader, "cwd");
    process->address_limit = number_at(reader, "address_limit");
    process->variables = variables_at(reader);
}

static void read_fork(struct reader *reader)
{
    const struct traced_process *parent = process_numbered(reader, number_at(reader, "parent"));
    struct traced_process *child = writer(reader);
    bool is_past_limit = reader->inherited_events > MOST_INHERITED_EVENTS;
    reader->trace->damaged_lines += is_past_limit;
    if (child == parent || is_past_limit)
        return;
    *child = (struct traced_process){.pid = child->pid,
                                     .parent = parent->pid,
                                     .image = parent->image,
                                     .is_fork = true,
                                     .program = parent->program,
                                     .invoked = parent->invoked,
                                     .argv0 = parent->argv0,
                                     .script = parent->script,
                                     .directory = parent->directory,
                                     .variables = parent->variables,
                                     .later_variables = parent->later_variables,
                                     .address_limit = parent->address_limit,
                                     .opens = (int32_t)number_at(reader, "opens"),
                                     .has_driver_log = parent->has_driver_log};
    long opens_before_fork = number_at(reader, "opens"), opens = 0;
    EACH (event, parent->events) {
        if (event->request.kind == REQUEST_DLOPEN && opens++ >= opens_before_fork)
            break;
        if (event->request.kind == REQUEST_SYMBOL || event->request.kind == REQUEST_EXEC)
            continue;
        PUSH(child->events, arena_copy(event, sizeof *event))->request.is_inherited = true;
    }
    EACH (object, parent->objects)
        PUSH(child->objects, object);
    reader->inherited_events += parent->events.count + parent->objects.count;
}

static void read_object(struct reader *reader)
{
    struct traced_process *process = writer(reader);
    const char *path = text_at(reader, "path");
    bool is_past_limit = process->objects.count >= MOST_OBJECTS;
    reader->trace->damaged_lines += is_past_limit;
    if (!path || is_past_limit)
        return;
    PUSH(process->objects, NEW(struct traced_object, path, (uint64_t)number_at(reader, "start"),
                               (uint64_t)number_at(reader, "end"), number_at(reader, "size"),
                               number_at(reader, "mtime"), process->last_open));
    process->has_cuda_event |= is_cuda_library(path);
}

static const char *open_key(const struct reader *reader)
{
    return format("%ld.%ld.%ld", number_at(reader, "pid"), number_at(reader, "image"),
                  number_at(reader, "id"));
}

static void read_open(struct reader *reader)
{
    struct traced_process *process = writer(reader);
    struct event *event = process->last_open =
        add_event(process, REQUEST_DLOPEN, text_at(reader, "name"));
    event->caller = (uint64_t)number_at(reader, "caller");
    process->opens++;
    event->is_in_streak = number_at(reader, "streak");
    event->request.dlopen_flags = number_at(reader, "flags");
    event->request.directory = text_at(reader, "cwd");
    event->request.later_library_path = variable_of(process->later_variables, "LD_LIBRARY_PATH");
    event->request.is_in_other_namespace = equal(text_at(reader, "e"), "dlmopen");
    map_put(&reader->opens, open_key(reader), event);
    map_put(&reader->opens, format("%ld.%ld", process->image, number_at(reader, "id")), event);
    process->has_cuda_event |=
        is_cuda_library(event->request.name) && !(event->request.dlopen_flags & RTLD_NOLOAD);
}

static void read_outcome(struct reader *reader)
{
    struct traced_process *process = writer(reader);
    enum outcome outcome =
        equal(text_at(reader, "e"), "opened") ? OUTCOME_RESOLVED : OUTCOME_FAILED;
    struct event *own = map_get(&reader->opens, open_key(reader));
    struct event *event =
        own ? own
            : map_get(&reader->opens, format("%ld.%ld", process->image, number_at(reader, "id")));
    if (!event)
        return;
    const struct request *before = &event->request;
    /* A repeat is recorded only when it ends otherwise; a fork may repeat its parent's request. */
    if (!own || (before->outcome && (before->outcome != outcome || before->error))) {
        event = process->last_open = PUSH(process->events, arena_copy(event, sizeof *event));
        map_put(&reader->opens, open_key(reader), event);
    }
    event->request.outcome = outcome;
    event->request.path = equal(text_at(reader, "path"), "") ? NULL : text_at(reader, "path");
    event->request.error = text_at(reader, "error");
    process->has_cuda_event |= contains(event->request.error, "undefined symbol: cu") ||
                               is_cuda_library(until(event->request.error, ":"));
}

static void read_lookups(struct reader *reader)
{
    struct traced_process *process = writer(reader);
    enum outcome outcome = equal(text_at(reader, "e"), "hits") ? OUTCOME_RESOLVED : OUTCOME_FAILED;
    const json_t *entries = json_object_get(reader->record, "symbols");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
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
    struct traced_process *process = writer(reader);
    struct event *event = add_event(process, REQUEST_INIT, "cuInit");
    event->request.init_status = number_at(reader, "status");
    event->request.outcome = event->request.init_status ? OUTCOME_FAILED : OUTCOME_RESOLVED;
    event->request.visible_devices = text_at(reader, "visible_devices");
    event->caller = (uint64_t)number_at(reader, "caller");
    event->function = (uint64_t)number_at(reader, "function");
    process->has_cuda_event = true;
}

static void read_unload(struct reader *reader)
{
    add_event(writer(reader), REQUEST_UNLOAD, text_at(reader, "path"));
}

static void read_setenv(struct reader *reader)
{
    static const char *const watched[] = {TRACE_WATCHED_VARIABLES};
    EACH_ROW (name, watched)
        if (equal(text_at(reader, "name"), *name))
            set_variable(&writer(reader)->later_variables, *name, text_at(reader, "value"));
}

/* Where that offset of the whole output lies in the piece that begins at `at`. */
static size_t offset_in(const json_t *record, const char *key, long at, size_t length)
{
    long offset = json_get_integer(record, key);
    if (offset <= at)
        return 0;
    return (size_t)(offset - at) < length ? (size_t)(offset - at) : length;
}

static void add_output(struct traced_process *process, const json_t *record)
{
    const char *text = or_else(json_get_text(record, "text"), "");
    long at = json_get_integer(record, "at");
    if (at < 0 || at > 1L << 53 || process->output.length + strlen(text) > LONGEST_OUTPUT)
        return;
    if (at > process->output_end) {
        append(&process->output, "\n" OUTPUT_GAP "\n");
        append(&process->output, or_else(after(text, "\n"), text));
    } else {
        append(&process->output, text);
    }
    size_t length = strlen(text), from = offset_in(record, "redirected_at", at, length),
           to = offset_in(record, "redirected_end", at, length);
    if (from < to)
        append_bytes(&process->redirected_output, text + from, to - from);
    process->output_end = at + (long)length;
    process->opens_at_output = json_get_integer(record, "opens");
    process->serial_at_output = json_get_integer(record, "serial");
    process->lacks_end_of_output = json_get_integer(record, "more");
}

static void add_driver_error(struct traced_process *process, const json_t *record)
{
    long id = json_get_integer(record, "id");
    const char *text = json_get_text(record, "text");
    struct traced_driver_error *error = FIND(known, process->driver_errors, known->id == id);
    if (!error && text && process->driver_errors.count < MOST_DRIVER_ERRORS) {
        error = PUSH(process->driver_errors,
                     NEW(struct traced_driver_error, id, .text = format("%s", text)));
        for (size_t i = 0; i < COUNT(error->callers); i++)
            error->callers[i] =
                (uint64_t)json_integer_value(json_array_get(json_object_get(record, "callers"), i));
    }
    if (!error)
        return;
    error->count = (int32_t)json_get_integer(record, "count");
    error->serial = json_get_integer(record, "serial");
    error->opens = json_get_integer(record, "opens");
}

static void read_output(struct reader *reader)
{
    add_output(writer(reader), reader->record);
}

static void read_listening(struct reader *reader)
{
    writer(reader)->has_driver_log = true;
}

static void read_driver_error(struct reader *reader)
{
    add_driver_error(writer(reader), reader->record);
}

static struct ending ending_at(const struct reader *reader)
{
    long signal = number_at(reader, "signal");
    return signal ? (struct ending){ENDING_SIGNAL, signal}
                  : (struct ending){ENDING_EXIT, number_at(reader, "status")};
}

static void read_exit(struct reader *reader)
{
    writer(reader)->ending = ending_at(reader);
    writer(reader)->end_order = ++reader->trace->endings;
}

static void read_run_ending(struct reader *reader)
{
    struct traced_process *last =
        map_get(&reader->by_pid, format("%ld", number_at(reader, "child")));
    reader->trace->ending = ending_at(reader);
    if (last)
        last->ending = reader->trace->ending, last->end_order = ++reader->trace->endings;
}

static void fail_attempt(struct reader *reader, struct attempt *attempt, long error)
{
    attempt->child->ending.kind = ENDING_EXEC;
    attempt->child->has_failed_to_exec = true;
    if (attempt->owner->pid == attempt->child->pid) {
        attempt->owner->ending.kind = ENDING_UNKNOWN;
        map_put(&reader->by_pid, format("%ld", attempt->owner->pid), attempt->owner);
    }
    const char *file = attempt->child->invoked;
    if (attempt->failure) /* shells and Python walk PATH themselves, one exec for each directory */
        attempt->failure->request.name = base_name(file);
    else
        attempt->failure = add_event(attempt->owner, REQUEST_EXEC, file);
    struct request *request = &attempt->failure->request;
    request->outcome = OUTCOME_FAILED;
    request->exec_errno = request->exec_errno == EACCES ? EACCES : error;
    /* The text for an unknown number lasts only until the next call. */
    request->error = map_intern(&reader->strings, strerror((int)request->exec_errno));
    request->exec_search_path =
        or_else(attempt->search, variable_of(attempt->child->variables, "PATH"));
    request->directory = attempt->child->directory;
    attempt->owner->has_cuda_event |= is_cuda_tool(file);
}

static void read_exec(struct reader *reader)
{
    long pid = number_at(reader, "pid"), spawned = number_at(reader, "child");
    bool is_spawn = equal(text_at(reader, "e"), "spawn");
    struct traced_process *owner = process_numbered(reader, number_at(reader, "owner"));
    owner->parent = owner->parent ? owner->parent : number_at(reader, "owner_parent");
    const char *file = or_else(text_at(reader, "file"), "");
    struct attempt *previous = map_get(&reader->attempts, identity(reader, pid));
    struct attempt *attempt = NEW(struct attempt, owner, .search = text_at(reader, "search"));
    if (previous && previous->failure && !is_spawn && strchr(file, '/') &&
        equal(base_name(previous->child->invoked), base_name(file))) {
        attempt->failure = previous->failure;
        attempt->failure->request.outcome = OUTCOME_RESOLVED;
    }
    /* posix_spawn is recorded once it returns, which can be after the child's own start. */
    struct traced_process *before =
        map_get(&reader->by_pid, format("%ld", is_spawn ? spawned : pid));
    if (is_spawn && before && before->image > owner->image && !has_ended(before->ending) &&
        before->program)
        return;
    if (before && !is_spawn)
        before->ending.kind = ENDING_EXEC;
    attempt->child = add_process(reader, is_spawn ? spawned : pid);
    *attempt->child = (struct traced_process){
        .pid = attempt->child->pid,
        .parent = owner->pid == attempt->child->pid ? owner->parent : owner->pid,
        .time = number_at(reader, "time"),
        .is_exec_only = true,
        .invoked = file,
        .search = attempt->search,
        .directory = text_at(reader, "cwd"),
        .address_limit = number_at(reader, "address_limit"),
        .variables = variables_at(reader)};
    map_put(&reader->attempts, identity(reader, pid), attempt);
    if (number_at(reader, "errno"))
        fail_attempt(reader, attempt, number_at(reader, "errno"));
}

static void read_exec_failure(struct reader *reader)
{
    struct attempt *attempt =
        map_get(&reader->attempts, identity(reader, number_at(reader, "pid")));
    if (attempt)
        fail_attempt(reader, attempt, number_at(reader, "errno"));
}

static void read_gap(struct reader *reader)
{
    enum gap gap = equal(text_at(reader, "e"), "cap")           ? GAP_END
                   : equal(text_at(reader, "kept"), "failures") ? GAP_ROUTINE
                                                                : GAP_FAILURES;
    reader->trace->gap = gap > reader->trace->gap ? gap : reader->trace->gap;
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
        reader->trace->host = or_else(reader->trace->host, text_at(reader, "host"));
        EACH_ROW (row, record_readers)
            if (matches_any(json_get_text(record, "e"), row->events))
                row->read(reader);
    }
    json_decref(record);
    return version;
}
