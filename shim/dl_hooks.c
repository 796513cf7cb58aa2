/* The dl* hooks; their entry points are in entry.S. Where the caller cannot matter the real
 * function is called and its result recorded. Otherwise the entry jumps to it, and the outcome is
 * learnt at the thread's next dl* call. */
#include "driver_hooks.h"
#include "exit_hooks.h"
#include "live_log.h"
#include "lookups.h"
#include "next.h"
#include "objects.h"
#include "process.h"
#include "record.h"
#include "run.h"
#include "seen.h"
#include "system.h"

#include <dlfcn.h>
#include <errno.h>

struct request {
    uint64_t id;             /* 0 for none */
    long pid;                /* a fork inherits the request but must not answer for it */
    uint64_t file_name_hash; /* set where an error has to name the file to count; else 0 */
    bool is_cuda, is_probe, known_failed;
};

/* Initial-exec, because any other model allocates on first use. */
static __thread struct {
    struct request unsettled, direct;
    unsigned depth; /* direct dlopen calls in progress */
} thread __attribute__((tls_model("initial-exec")));

static bool has_other_namespaces;
static bool has_unseen_callers; /* RTLD_DEEPBIND and dlmopen libraries go past these hooks */

/* Handles known not to be a CUDA library's. Their lookups stay out of the set of those seen,
 * which a JIT or a binding generator would otherwise fill. */
static const void *plain_handles[64];

static inline const void **plain_slot_of(const void *handle)
{
    return &plain_handles[hash_number(0, (uint64_t)handle) >> 58];
}

/* glibc's handles are link maps; another preload's, or one that was closed already, may not be. */
static bool is_link_map(const struct link_map *handle)
{
    return is_mapped(handle) && is_mapped(&handle->l_prev) && is_mapped(handle->l_name) &&
           is_mapped(handle->l_ld);
}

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

/* Returns false if the request has had this outcome before. */
static bool record_outcome(struct request request, const char *event, const char *key,
                           const char *text)
{
    if (see_event(hash_text(hash_text(request.id, event), text)) == SEEN_BEFORE)
        return false;
    struct buffer records = event_begin(event);
    record_number(&records, "id", (int64_t)request.id);
    record_text(&records, key, text);
    event_end(&records);
    return true;
}

static void record_failure(struct request request, const char *error)
{
    bool is_new = record_outcome(request, "failed", "error", error);
    if (request.is_probe)
        return;
    process.saw_failed_load = true;
    if (is_new && error && (request.is_cuda || mentions_cuda(error))) {
        process.saw_cuda = true;
        log_failed(error);
    }
}

/* No error is no proof of success: an enclosing dlopen may have cleared it. The maps tell. */
static void settle(struct request request, const char *error)
{
    if (error && may_be_about(request, error))
        record_failure(request, error);
    else if (!request.known_failed && see_event(hash_number(request.id, 's')) != SEEN_BEFORE)
        objects_scan();
}

static struct request take_unsettled(void)
{
    struct request request = thread.unsettled;
    thread.unsettled.id = 0;
    return request.id && request.pid == current_pid() ? request : (struct request){0};
}

/* Only just before a call that would clear the error anyway. */
static inline void settle_previous_request(void)
{
    if (__builtin_expect(!thread.unsettled.id, 1))
        return;
    struct request request = take_unsettled();
    int saved_errno = errno;
    if (request.id)
        settle(request, NEXT(dlerror)());
    errno = saved_errno;
}

static struct request record_request(const char *event, const char *name, int flags,
                                     const void *caller)
{
    if (!name || !*name || !process_announce())
        return (struct request){0};
    watch_start_of_exit();
    struct request request = {.pid = current_pid(), .is_probe = flags & RTLD_NOLOAD};
    request.is_cuda = !request.is_probe && trace_is_cuda_name(file_name_of(name));
    if (request.is_cuda)
        process.saw_cuda = true;
    if (has_unseen_callers)
        request.file_name_hash = hash_file_name(file_name_of(name));
    if (flags & RTLD_DEEPBIND)
        has_unseen_callers = true;
    uint64_t hash = hash_text(hash_number((uint64_t)caller, (uint64_t)flags), name);
    hash = hash_number(hash, __atomic_load_n(&process.files, __ATOMIC_RELAXED));
    request.id = hash >> 12 | 1; /* fits a double */
    if (see_event(hash) == SEEN_BEFORE)
        return request;

    if (thread.depth) /* a constructor is calling, from an object that is not recorded yet */
        objects_scan();
    struct buffer records = event_begin(event);
    record_number(&records, "id", (int64_t)request.id);
    record_text(&records, "name", name);
    record_number(&records, "flags", flags);
    record_number(&records, "caller", (int64_t)caller);
    record_working_directory(&records);
    event_end(&records);
    __atomic_add_fetch(&process.opens, 1, __ATOMIC_RELAXED);
    return request;
}

static void *direct_dlopen(const char *path, int flags)
{
    struct request request = thread.direct;
    thread.depth++;
    const struct link_map *handle = NEXT(dlopen)(path, flags);
    thread.depth--;

    /* A constructor's last request: its error is gone, or about to be replaced by ours. */
    struct request nested = take_unsettled();
    if (nested.id)
        settle(nested, NULL);
    if (request.pid != current_pid())
        return (void *)handle;
    if (handle) {
        if (is_link_map(handle) && record_outcome(request, "opened", "path", handle->l_name))
            objects_note_handle(handle);
    } else if (!request.is_probe) {
        record_failure(request, NULL); /* the text stays for the program to read */
        request.known_failed = true;
        request.file_name_hash = 0;
        thread.unsettled = request;
    }
    return (void *)handle;
}

void *route_dlopen(const char *name, int flags, const void *unused, const void *caller)
{
    (void)unused;
    settle_previous_request();
    struct request request = record_request("dlopen", name, flags, caller);
    if (request.id && text_find(name, "/") && !text_find(name, "$") && !has_other_namespaces) {
        thread.direct = request;
        return direct_dlopen;
    }
    if (request.id)
        process.unsettled_loads = true;
    thread.unsettled = request;
    return NEXT(dlopen);
}

void *route_dlmopen(Lmid_t namespace, const char *name, int flags, const void *caller)
{
    settle_previous_request();
    const char *event = namespace == LM_ID_BASE ? "dlopen" : "dlmopen";
    thread.unsettled = record_request(event, name, flags, caller);
    if (namespace != LM_ID_BASE)
        has_other_namespaces = has_unseen_callers = true;
    process.unsettled_loads = true;
    return NEXT(dlmopen);
}

void *route_dlsym(void)
{
    settle_previous_request();
    return NEXT(dlsym);
}

void *route_dlvsym(void)
{
    settle_previous_request();
    return NEXT(dlvsym);
}

/* The file name behind a handle if it is a CUDA library's, else NULL. */
static const char *cuda_library_of(const void *handle)
{
    const struct link_map *object = handle;
    const char *name = is_link_map(object) ? file_name_of(object->l_name) : "";
    if (trace_is_cuda_name(name))
        return name;
    __atomic_store_n(plain_slot_of(handle), handle, __ATOMIC_RELAXED);
    return NULL;
}

static inline void *note_lookup(const void *handle, const char *symbol, void *address,
                                const void *caller)
{
    bool is_plain = __atomic_load_n(plain_slot_of(handle), __ATOMIC_RELAXED) == handle;
    if (!is_plain &&
        see_lookup(hash_text((uint64_t)handle ^ (uint64_t)address << 16, symbol)) == SEEN_FIRST) {
        const char *library = cuda_library_of(handle);
        if (library)
            lookups_record(library, symbol, 0, address != NULL, caller);
    }
    if (!address || !may_be_driver_entry(symbol))
        return address;
    void *wrapper = known_driver_wrapper(symbol, address);
    if (wrapper)
        return wrapper;
    bool wraps = !is_plain && run.wraps_driver && cuda_library_of(handle);
    return wraps ? wrap_driver_entry(symbol, 0, address) : address;
}

void *direct_dlsym(void *handle, const char *symbol)
{
    settle_previous_request();
    return note_lookup(handle, symbol, NEXT(dlsym)(handle, symbol), __builtin_return_address(0));
}

void *direct_dlvsym(void *handle, const char *symbol, const char *version)
{
    settle_previous_request();
    return note_lookup(handle, symbol, NEXT(dlvsym)(handle, symbol, version),
                       __builtin_return_address(0));
}

EXPORTED int dlclose(void *handle)
{
    settle_previous_request();
    __atomic_store_n(plain_slot_of(handle), NULL, __ATOMIC_RELAXED); /* its address may be reused */
    /* At most one record for each recorded dlopen, so an open-and-close loop adds nothing. */
    uint64_t hash = hash_number(hash_number((uint64_t)handle, 'c'), process.opens);
    if (!process.announced_pid || see_event(hash) == SEEN_BEFORE || !is_link_map(handle))
        return NEXT(dlclose)(handle);

    const struct link_map *object = handle;
    const void *inside = object->l_ld;
    struct buffer path = records_open();
    put_text(&path, object->l_name);
    int result = NEXT(dlclose)(handle);
    if (result == 0 && path.length && !is_mapped(inside)) {
        struct buffer records = event_begin("unloaded");
        record_text(&records, "path", path.data);
        event_end(&records);
    }
    scratch_unmap(path.data, path.capacity);
    return result;
}

EXPORTED int dlinfo(void *handle, int request, void *answer)
{
    settle_previous_request();
    return NEXT(dlinfo)(handle, request, answer);
}

EXPORTED char *dlerror(void)
{
    struct request request = take_unsettled();
    char *error = NEXT(dlerror)();
    if (request.id)
        settle(request, error);
    return error;
}
