/* The dl* hooks; their entry points are in entry.S. Where the caller cannot matter the real
 * function is called and its result recorded. Otherwise the entry jumps to it, and the outcome is
 * learnt at the thread's next dl* call. To another preload's hook, the caller may always matter. */
#include "driver_hooks.h"
#include "driver_log.h"
#include "lookups.h"
#include "next_definition.h"
#include "objects.h"
#include "process.h"
#include "record.h"
#include "requests.h"
#include "run.h"
#include "safe_read.h"
#include "seen_hashes.h"
#include "syscalls.h"

#include <dlfcn.h>
#include <errno.h>

/* Initial-exec, because any other model allocates on first use. */
static __thread struct {
    struct request unsettled; /* the last dlopen, while its outcome is unknown */
    struct request direct;    /* passed from route_dlopen to direct_dlopen */
    unsigned depth;           /* direct dlopen calls in progress */
} thread __attribute__((tls_model("initial-exec")));

static bool is_tracing, has_other_namespaces;
/* True if another preload hooks the function behind the shim. Its handles may be anything. */
static bool has_foreign_dlopen, has_foreign_dlsym;
bool lookups_are_direct; /* lets entry.S skip the router */

/* Handles known not to be a CUDA library's. Their lookups stay out of the set of those seen,
 * which a JIT or a binding generator would otherwise fill. */
static const void *non_cuda_handles[64];

static inline const void **non_cuda_slot_of(const void *handle)
{
    return &non_cuda_handles[hash_number(0, (uint64_t)handle) >> 58];
}

static bool begin_tracing(void)
{
    if (!run_ready())
        return false;
    has_foreign_dlopen = next_is_foreign("dlopen");
    has_foreign_dlsym = next_is_foreign("dlsym") || next_is_foreign("dlvsym");
    __atomic_store_n(&is_tracing, true, __ATOMIC_RELEASE);
    __atomic_store_n(&lookups_are_direct, !has_foreign_dlopen && !has_foreign_dlsym,
                     __ATOMIC_RELEASE);
    return true;
}

static inline bool should_trace(void)
{
    return __builtin_expect(__atomic_load_n(&is_tracing, __ATOMIC_ACQUIRE), 1) || begin_tracing();
}

/* glibc's handles are link maps, unless they were closed already. */
static bool is_link_map(const struct link_map *handle)
{
    return !has_foreign_dlsym && is_readable(handle) && is_readable(&handle->l_prev) &&
           is_readable(handle->l_name) && is_readable(handle->l_ld);
}

static struct request take_unsettled(void)
{
    struct request request = thread.unsettled;
    thread.unsettled.id = 0;
    return request.id && request.pid == current_pid() ? request : (struct request){0};
}

static void settle_unsettled(bool is_using_handle)
{
    struct request request = take_unsettled();
    if (!request.id)
        return;
    int saved_errno = errno;
    const char *error = NEXT(dlerror)();
    errno = saved_errno;
    /* A foreign dlopen may have loaded another file, or none, so the objects would not tell. */
    if (has_foreign_dlopen && is_using_handle && !error)
        request_opened(request, NULL);
    else
        request_settle(request, error);
}

/* Records the outcome of the previous dlopen. That consumes dlerror, so call this only just before
 * a function that would clear the error anyway. */
static inline void settle_previous_request(bool is_using_handle)
{
    if (__builtin_expect(thread.unsettled.id != 0, 0))
        settle_unsettled(is_using_handle);
}

static inline void register_driver_log(void *handle)
{
    if (__builtin_expect(driver_log_tries > 0, 0) && !has_foreign_dlsym)
        driver_log_register_through(handle);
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
        request_settle(nested, NULL);
    if (request.pid != current_pid())
        return (void *)handle;
    if (handle) {
        request_opened(request, handle);
        register_driver_log((void *)handle);
        if (!trace_is_cuda_name(file_name_of(handle->l_name)))
            __atomic_store_n(non_cuda_slot_of(handle), handle, __ATOMIC_RELAXED);
    } else if (!(flags & RTLD_NOLOAD)) {
        request_failed(&request, path);
        thread.unsettled = request; /* the text stays for the program to read */
    }
    return (void *)handle;
}

/* Records the attempt. Returns false if there is nothing to record. */
static bool begin_request(const char *name, int flags, const void *caller, bool in_other_namespace)
{
    if (!should_trace())
        return false;
    settle_previous_request(false);
    if (!name || !*name)
        return false;
    if (thread.depth) /* a constructor is calling, from an object that is not recorded yet */
        objects_update();
    thread.unsettled = request_begin(name, flags, caller, in_other_namespace);
    process.unsettled_loads = true;
    return true;
}

/* Each route_ function returns the function that entry.S jumps to. The caller cannot matter for a
 * path with a slash and no $ORIGIN, so only then is it the shim that calls dlopen. */
void *route_dlopen(const char *name, int flags, const void *unused, const void *caller)
{
    (void)unused;
    if (!begin_request(name, flags, caller, false) || !text_find(name, "/") ||
        text_find(name, "$") || has_other_namespaces || has_foreign_dlopen)
        return NEXT(dlopen);
    thread.direct = thread.unsettled;
    thread.unsettled.id = 0;
    return direct_dlopen;
}

void *route_dlmopen(Lmid_t namespace, const char *name, int flags, const void *caller)
{
    begin_request(name, flags, caller, namespace != LM_ID_BASE);
    if (namespace != LM_ID_BASE) {
        has_other_namespaces = true;
        objects_expect_namespaces();
    }
    return NEXT(dlmopen);
}

/* The file name behind a handle if it is a CUDA library's, else NULL. */
static const char *cuda_library_of(const void *handle)
{
    const struct link_map *object = handle;
    const char *name = is_link_map(object) ? file_name_of(object->l_name) : "";
    if (trace_is_cuda_name(name))
        return name;
    __atomic_store_n(non_cuda_slot_of(handle), handle, __ATOMIC_RELAXED);
    return NULL;
}

/* Records a lookup in a CUDA library, once. Returns the address for the program: a wrapper from
 * driver_hooks.c, or else `address`. */
static inline void *note_lookup(const void *handle, const char *symbol, void *address,
                                const void *caller)
{
    bool is_non_cuda = __atomic_load_n(non_cuda_slot_of(handle), __ATOMIC_RELAXED) == handle;
    if (!is_non_cuda &&
        dedup_lookup(hash_text((uint64_t)handle ^ (uint64_t)address << 16, symbol)) == SEEN_FIRST) {
        const char *library = cuda_library_of(handle);
        if (library)
            lookups_record(library, symbol, 0, address != NULL, caller);
    }
    if (!address || !may_be_driver_entry(symbol))
        return address;
    void *wrapper = known_driver_wrapper(symbol, address);
    if (wrapper)
        return wrapper;
    bool wraps = !is_non_cuda && run.wraps_driver && cuda_library_of(handle);
    return wraps ? wrap_driver_entry(symbol, 0, address) : address;
}

void *direct_dlsym(void *handle, const char *symbol)
{
    settle_previous_request(true);
    register_driver_log(handle);
    return note_lookup(handle, symbol, NEXT(dlsym)(handle, symbol), __builtin_return_address(0));
}

void *direct_dlvsym(void *handle, const char *symbol, const char *version)
{
    settle_previous_request(true);
    register_driver_log(handle);
    return note_lookup(handle, symbol, NEXT(dlvsym)(handle, symbol, version),
                       __builtin_return_address(0));
}

/* Returns true if the shim may make the lookup itself, because the caller cannot matter. */
static bool prepare_lookup(const void *handle, const char *symbol)
{
    if (!should_trace())
        return false;
    bool has_handle = handle != RTLD_NEXT && handle != RTLD_DEFAULT;
    /* A foreign dlopen looks for the real one while its request is still under way. */
    if (!has_foreign_dlopen || !trace_after_prefix(symbol, "dl"))
        settle_previous_request(has_handle);
    return has_handle && !has_foreign_dlsym && !trace_after_prefix(symbol, "dl");
}

void *route_dlsym(const void *handle, const char *symbol)
{
    return prepare_lookup(handle, symbol) ? direct_dlsym : NEXT(dlsym);
}

void *route_dlvsym(const void *handle, const char *symbol)
{
    return prepare_lookup(handle, symbol) ? direct_dlvsym : NEXT(dlvsym);
}

/* Calls dlclose, and writes an "unloaded" record if that unmapped the file. */
static int close_and_record(void *handle)
{
    settle_previous_request(false);
    __atomic_store_n(non_cuda_slot_of(handle), NULL,
                     __ATOMIC_RELAXED); /* its address may be reused */
    /* At most one record for each recorded dlopen, so an open-and-close loop adds nothing. */
    uint64_t hash = hash_number(hash_number((uint64_t)handle, 'c'), process.opens);
    if (!process.registered_pid || dedup_event(hash) == SEEN_BEFORE || !is_link_map(handle))
        return NEXT(dlclose)(handle);

    const struct link_map *object = handle;
    const void *inside = object->l_ld;
    struct buffer path = records_open_large();
    put_text(&path, object->l_name);
    objects_expect_unload(object);
    int result = NEXT(dlclose)(handle);
    if (result == 0 && path.length && !is_readable(inside) &&
        process_register(trace_is_cuda_name(file_name_of(path.data)) ? PRIORITY_HIGH
                                                                     : PRIORITY_LOW)) {
        struct buffer records = event_begin("unloaded");
        record_text(&records, "path", path.data);
        event_end(&records);
    }
    records_discard(&path);
    return result;
}

EXPORTED int dlclose(void *handle)
{
    if (!should_trace())
        return NEXT(dlclose)(handle);
    int result = close_and_record(handle);
    driver_log_note_unload();
    return result;
}

EXPORTED int dlinfo(void *handle, int request, void *answer)
{
    if (should_trace())
        settle_previous_request(false);
    return NEXT(dlinfo)(handle, request, answer);
}

EXPORTED char *dlerror(void)
{
    struct request request = should_trace() ? take_unsettled() : (struct request){0};
    char *error = NEXT(dlerror)();
    if (request.id)
        request_settle(request, error);
    return error;
}
