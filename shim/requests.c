#include "requests.h"

#include "driver_log.h"
#include "live_log.h"
#include "objects.h"
#include "process.h"
#include "record.h"
#include "seen_hashes.h"
#include "syscalls.h"

#include <dlfcn.h>

/* This many loads in a row that each add only one object are taken to be a JIT's modules. Their
 * records are batched. */
#define SHORTEST_STREAK 32
/* Each of a JIT's modules asks for the runtime again. Past this many, a name that was asked for
 * before is recorded only if it fails. */
#define MOST_REPEATS 256
#define MOST_REPEATS_IN_STREAK 32

/* The name in the thread's last request, if that was deferred. Initial-exec, because any other
 * model allocates on first use. */
static __thread char deferred_name[256] __attribute__((tls_model("initial-exec")));

static unsigned repeats, streak_length;
static bool has_unseen_callers; /* RTLD_DEEPBIND and dlmopen libraries go past the hooks */

static bool mentions_cuda(const char *error)
{
    for (const char *at = error; *at; at++) {
        if ((at == error || at[-1] == '/' || at[-1] == ' ') && trace_is_cuda_name(at))
            return true;
    }
    return text_find(error, "undefined symbol: cu") || text_find(error, "undefined symbol: __cuda");
}

static uint64_t hash_file_name(const char *name)
{
    uint64_t hash = 1;
    for (; *name && *name != '/' && *name != ':' && *name != ' '; name++)
        hash = hash_number(hash, (unsigned char)*name);
    return hash;
}

/* False if the error may be from a dlopen that bypassed the hooks, and does not name this request's
 * file. */
static bool may_be_about(struct request request, const char *error)
{
    if (!request.file_name_hash)
        return true;
    for (const char *at = error; *at; at++) {
        if ((at == error || at[-1] == '/' || at[-1] == ' ') &&
            hash_file_name(at) == request.file_name_hash)
            return true;
    }
    return false;
}

static void record_attempt(struct request request, const char *name)
{
    if (!process_register_as(request.pid, PRIORITY_HIGH))
        return;
    if (!trace_has_room(PRIORITY_LOW))
        objects_scan(request.caller);
    struct buffer records =
        event_begin_as(request.pid, request.in_other_namespace ? "dlmopen" : "dlopen");
    record_number(&records, "id", (int64_t)request.id);
    record_text(&records, "name", name);
    record_number(&records, "flags", request.flags);
    record_number(&records, "caller", (int64_t)request.caller);
    bool is_batched = request.is_in_streak && !request.is_cuda;
    if (!is_batched)
        record_number(&records, "time", (int64_t)(now_nanoseconds() / 1000));
    record_working_directory(&records);
    record_end(&records);
    if (is_batched)
        records_close_batched(&records);
    else
        records_close(&records);
    __atomic_add_fetch(&process.opens, 1, __ATOMIC_RELAXED);
}

static void keep_name(const char *name)
{
    deferred_name[0] = '\0';
    put_text(&BUFFER_OVER(deferred_name), name);
    if (!deferred_name[0])
        put_text(&BUFFER_OVER(deferred_name), file_name_of(name));
}

/* Writes the "dlopen" record before the call, since the process may die inside it. The id is a hash
 * of the name, flags, caller and number of loaded files, so that a loop writes one record. In a
 * trace that is filling up, or after many repeats, the request is deferred instead. */
struct request request_begin(const char *name, int flags, const void *caller,
                             bool in_other_namespace)
{
    struct request request = {.pid = current_pid(),
                              .caller = caller,
                              .flags = flags,
                              .in_other_namespace = in_other_namespace};
    request.is_cuda = !(flags & RTLD_NOLOAD) && trace_is_cuda_name(file_name_of(name));
    bool is_repeat = dedup_event(hash_number(hash_text('n', name), request.is_cuda)) == SEEN_BEFORE;
    bool is_new_cuda_name = request.is_cuda && !is_repeat;
    request.is_in_streak = streak_length >= SHORTEST_STREAK;
    request.is_frequent_repeat =
        is_repeat && repeats >= (request.is_in_streak ? MOST_REPEATS_IN_STREAK : MOST_REPEATS);
    request.is_deferred =
        request.is_frequent_repeat ||
        !process_register_as(request.pid, is_new_cuda_name ? PRIORITY_HIGH : PRIORITY_LOW);
    if (!process.has_opened)
        driver_log_find_linked();
    process.has_opened = true;
    if (request.is_cuda) {
        process.saw_cuda = true;
        driver_log_expect(name);
    }
    if (has_unseen_callers)
        request.file_name_hash = hash_file_name(file_name_of(name));
    if (in_other_namespace || (flags & RTLD_DEEPBIND))
        has_unseen_callers = true;
    uint64_t hash = hash_text(hash_number((uint64_t)caller, (uint64_t)flags), name);
    hash = hash_number(hash, __atomic_load_n(&process.files, __ATOMIC_RELAXED));
    request.id = hash >> 12 | 1; /* fits a double */

    if (request.is_deferred) {
        keep_name(name);
    } else if (dedup_event(hash) != SEEN_BEFORE) {
        record_attempt(request, name);
        repeats += is_repeat;
    }
    if (is_new_cuda_name)
        log_requested(name);
    return request;
}

static bool is_new_outcome(struct request request, const char *event, const char *text)
{
    return dedup_event(hash_text(hash_text(request.id, event), text)) != SEEN_BEFORE;
}

void request_opened(struct request request, const struct link_map *handle)
{
    const char *path = handle ? handle->l_name : "";
    if (!is_new_outcome(request, "opened", path))
        return;
    struct buffer records =
        request.is_deferred ? (struct buffer){0} : event_begin_as(request.pid, "opened");
    record_number(&records, "id", (int64_t)request.id);
    record_text(&records, "path", path);
    record_end(&records);
    bool is_only_new_object = handle && objects_add_if_only_new(&records, handle);
    streak_length = is_only_new_object ? streak_length + 1 : 0;
    if (is_only_new_object && request.is_in_streak)
        records_close_batched(&records);
    else
        records_close(&records);
    if (!is_only_new_object)
        objects_update();
}

/* `error` is NULL while the program has not read it. A deferred request gets its record now. */
static void record_failure(struct request *request, const char *error)
{
    bool is_probe = request->flags & RTLD_NOLOAD;
    bool is_about_cuda = !is_probe && (request->is_cuda || (error && mentions_cuda(error)));
    bool is_new = is_new_outcome(*request, "failed", error);
    if (request->is_deferred && !is_probe &&
        process_register(is_about_cuda ? PRIORITY_HIGH : PRIORITY_MEDIUM) &&
        dedup_event(hash_text(hash_text('d', error), deferred_name)) != SEEN_BEFORE) {
        record_attempt(*request, deferred_name);
        request->is_deferred = false;
    }
    if (is_new && !request->is_deferred) {
        struct buffer records = event_begin("failed");
        record_number(&records, "id", (int64_t)request->id);
        record_text(&records, "error", error);
        event_end(&records);
    }
    if (!is_probe)
        process.saw_failed_load = true;
    if (is_new && error && is_about_cuda) {
        process.saw_cuda = true;
        log_failed(error);
    }
}

void request_failed(struct request *request, const char *name)
{
    if (request->is_deferred) /* a constructor's request may have replaced it */
        keep_name(name);
    record_failure(request, NULL);
    request->known_failed = true;
    request->file_name_hash = 0;
}

/* The lack of an error does not prove success: an enclosing dlopen may have cleared it. So no
 * outcome is written then, and the new objects show what was loaded. */
void request_settle(struct request request, const char *error)
{
    if (error && may_be_about(request, error))
        record_failure(&request, error);
    else if (!request.known_failed && !request.is_frequent_repeat &&
             dedup_event(hash_number(request.id, 's')) != SEEN_BEFORE)
        objects_update();
}
