#include "requests.h"

#include "driver_log.h"
#include "live_log.h"
#include "objects.h"
#include "process.h"
#include "record.h"
#include "seen.h"
#include "system.h"

#include <dlfcn.h>

/* Each of a JIT's modules asks for the runtime again. Past this many, a name that was asked for
 * before is recorded only if it fails. */
#define MOST_REPEATS 256
/* So many modules in a row that bring nothing else in are a JIT's. */
#define SHORTEST_STREAK 128

/* Of the thread's last request, if that was deferred. Initial-exec, because any other model
 * allocates on first use. */
static __thread char deferred_name[256] __attribute__((tls_model("initial-exec")));

static unsigned repeats, lone_modules;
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
    if (!process_announce(VITAL))
        return;
    if (!trace_has_room(ROUTINE))
        objects_scan(request.caller);
    struct buffer records = event_begin(request.in_other_namespace ? "dlmopen" : "dlopen");
    record_number(&records, "id", (int64_t)request.id);
    record_text(&records, "name", name);
    record_number(&records, "flags", request.flags);
    record_number(&records, "caller", (int64_t)request.caller);
    if (request.is_in_streak)
        record_number(&records, "streak", 1);
    record_working_directory(&records);
    event_end(&records);
    __atomic_add_fetch(&process.opens, 1, __ATOMIC_RELAXED);
}

static void keep_name(const char *name)
{
    deferred_name[0] = '\0';
    put_text(&BUFFER_OVER(deferred_name), name);
    if (!deferred_name[0])
        put_text(&BUFFER_OVER(deferred_name), file_name_of(name));
}

struct request request_begin(const char *name, int flags, const void *caller,
                             bool in_other_namespace)
{
    struct request request = {.pid = current_pid(),
                              .caller = caller,
                              .flags = flags,
                              .in_other_namespace = in_other_namespace};
    request.is_cuda = !(flags & RTLD_NOLOAD) && trace_is_cuda_name(file_name_of(name));
    bool is_repeat = see_event(hash_number(hash_text('n', name), request.is_cuda)) == SEEN_BEFORE;
    bool is_news = request.is_cuda && !is_repeat;
    request.is_stale = is_repeat && repeats >= MOST_REPEATS;
    request.is_deferred = request.is_stale || !process_announce(is_news ? VITAL : ROUTINE);
    request.is_in_streak = lone_modules >= SHORTEST_STREAK;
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
    } else if (see_event(hash) != SEEN_BEFORE) {
        record_attempt(request, name);
        repeats += is_repeat;
    }
    if (is_news)
        log_asked(name);
    return request;
}

static bool is_new_outcome(struct request request, const char *event, const char *text)
{
    return see_event(hash_text(hash_text(request.id, event), text)) != SEEN_BEFORE;
}

void request_opened(struct request request, const struct link_map *handle)
{
    const char *path = handle ? handle->l_name : "";
    if (!is_new_outcome(request, "opened", path))
        return;
    struct buffer records = request.is_deferred ? (struct buffer){0} : event_begin("opened");
    record_number(&records, "id", (int64_t)request.id);
    record_text(&records, "path", path);
    record_end(&records);
    bool is_all = handle && objects_add_alone(&records, handle);
    lone_modules = is_all ? lone_modules + 1 : 0;
    if (is_all && request.is_in_streak)
        records_hold(&records);
    else
        records_close(&records);
    if (!is_all)
        objects_update();
}

static void record_failure(struct request *request, const char *error)
{
    bool is_probe = request->flags & RTLD_NOLOAD;
    bool is_of_cuda = !is_probe && (request->is_cuda || (error && mentions_cuda(error)));
    bool is_new = is_new_outcome(*request, "failed", error);
    if (request->is_deferred && !is_probe && process_announce(is_of_cuda ? VITAL : NOTABLE) &&
        see_event(hash_text(hash_text('d', error), deferred_name)) != SEEN_BEFORE) {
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
    if (is_new && error && is_of_cuda) {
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

/* No error is no proof of success: an enclosing dlopen may have cleared it. The objects tell. */
void request_settle(struct request request, const char *error)
{
    if (error && may_be_about(request, error))
        record_failure(&request, error);
    else if (!request.known_failed && !request.is_stale &&
             see_event(hash_number(request.id, 's')) != SEEN_BEFORE)
        objects_update();
}
