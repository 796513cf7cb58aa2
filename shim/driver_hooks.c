#include "driver_hooks.h"

#include "contexts.h"
#include "live_log.h"
#include "lookups.h"
#include "process.h"
#include "record.h"
#include "run.h"
#include "seen_hashes.h"
#include "syscalls.h"

#include <unistd.h>

/* A process can hold several drivers, so each real pointer has a wrapper of its own. */
#define SLOTS 4
#define FIRST_VERSION_WITH_QUERY_STATUS 12000
#define FIRST_VERSION_OF_CREATE_V3 11040
#define FIRST_VERSION_OF_CREATE_V4 12050

enum entry { INIT, GET_PROC, GET_PROC_V2, RETAIN, CREATE, CREATE_V3, CREATE_V4, ENTRY_COUNT };

static void *real_functions[ENTRY_COUNT][SLOTS];

static bool is_first_in_process(char event, uint64_t detail)
{
    uint64_t hash = hash_number(hash_number((uint64_t)event, (uint64_t)current_pid()), detail);
    return dedup_event(hash) != SEEN_BEFORE;
}

/* The first call is also recorded before it is made, since it may never return. */
static int call_init(int slot, unsigned flags, const void *caller)
{
    if (is_first_in_process('b', 0)) {
        struct buffer records = event_begin("cuInit_called");
        record_number(&records, "time", (int64_t)(now_nanoseconds() / 1000));
        event_end(&records);
    }
    int status = ((int (*)(unsigned))real_functions[INIT][slot])(flags);
    if (!is_first_in_process('i', (uint64_t)status * SLOTS + (uint64_t)slot))
        return status;
    struct buffer records = event_begin("cuInit");
    record_number(&records, "status", status);
    record_number(&records, "caller", (int64_t)caller);
    record_number(&records, "function", (int64_t)real_functions[INIT][slot]);
    /* Reading environ is as safe as it was for the driver, which has just done so. */
    record_text(&records, "visible_devices", variable_in(environ, "CUDA_VISIBLE_DEVICES"));
    event_end(&records);
    trace_flush();
    if (status)
        log_failed_init(status);
    return status;
}

static int note_context(int status, long device)
{
    if (!status)
        contexts_record((int)device);
    return status;
}

/* Records what cuGetProcAddress returned, and wraps the function if it has a wrapper. */
static int note_proc_address(int status, const char *symbol, void **function, int version,
                             const void *caller)
{
    if (!symbol || !*symbol || !function)
        return status;
    bool found = status == 0 && *function;
    if (dedup_lookup(hash_text(hash_number((uint64_t)version, found), symbol)) == SEEN_FIRST)
        lookups_record("libcuda.so.1", symbol, version, found, caller);
    if (found && may_be_driver_entry(symbol))
        *function = wrap_driver_entry(symbol, version, *function);
    return status;
}

typedef int get_proc(const char *, void **, int, uint64_t);
typedef int get_proc_v2(const char *, void **, int, uint64_t, void *);
/* Each call that makes a context takes at most five integers or pointers. They differ in which of
 * them is the device. */
typedef int make_context(long, long, long, long, long);

#define DEFINE_CONTEXT_WRAPPER(name, entry, slot, device)                                          \
    static int name##_##slot(long first, long second, long third, long fourth, long fifth)         \
    {                                                                                              \
        make_context *real = real_functions[entry][slot];                                          \
        return note_context(real(first, second, third, fourth, fifth), device);                    \
    }

#define DEFINE_WRAPPERS(slot)                                                                      \
    DEFINE_CONTEXT_WRAPPER(retain, RETAIN, slot, second)                                           \
    DEFINE_CONTEXT_WRAPPER(create, CREATE, slot, third)                                            \
    DEFINE_CONTEXT_WRAPPER(create_v3, CREATE_V3, slot, fifth)                                      \
    DEFINE_CONTEXT_WRAPPER(create_v4, CREATE_V4, slot, fourth)                                     \
    static int init_##slot(unsigned flags)                                                         \
    {                                                                                              \
        return call_init(slot, flags, __builtin_return_address(0));                                \
    }                                                                                              \
    static int get_proc_##slot(const char *symbol, void **function, int version, uint64_t flags)   \
    {                                                                                              \
        get_proc *real = real_functions[GET_PROC][slot];                                           \
        return note_proc_address(real(symbol, function, version, flags), symbol, function,         \
                                 version, __builtin_return_address(0));                            \
    }                                                                                              \
    static int get_proc_v2_##slot(const char *symbol, void **function, int version,                \
                                  uint64_t flags, void *query_status)                              \
    {                                                                                              \
        get_proc_v2 *real = real_functions[GET_PROC_V2][slot];                                     \
        return note_proc_address(real(symbol, function, version, flags, query_status), symbol,     \
                                 function, version, __builtin_return_address(0));                  \
    }

DEFINE_WRAPPERS(0)
DEFINE_WRAPPERS(1)
DEFINE_WRAPPERS(2)
DEFINE_WRAPPERS(3)

#define FOR_EACH_SLOT(name) name##_0, name##_1, name##_2, name##_3

static void *const wrappers[ENTRY_COUNT][SLOTS] = {
    [INIT] = {FOR_EACH_SLOT(init)},
    [GET_PROC] = {FOR_EACH_SLOT(get_proc)},
    [GET_PROC_V2] = {FOR_EACH_SLOT(get_proc_v2)},
    [RETAIN] = {FOR_EACH_SLOT(retain)},
    [CREATE] = {FOR_EACH_SLOT(create)},
    [CREATE_V3] = {FOR_EACH_SLOT(create_v3)},
    [CREATE_V4] = {FOR_EACH_SLOT(create_v4)},
};

/* cuGetProcAddress takes a name without its "_vN", and chooses the function by the version. */
static enum entry entry_named(const char *symbol, int version)
{
    static const struct {
        char name[28];
        int first_version;
        enum entry entry;
    } names[] = {
        {"cuInit", 0, INIT},
        {"cuGetProcAddress", FIRST_VERSION_WITH_QUERY_STATUS, GET_PROC_V2},
        {"cuGetProcAddress", 0, GET_PROC},
        {"cuGetProcAddress_v2", 0, GET_PROC_V2},
        {"cuDevicePrimaryCtxRetain", 0, RETAIN},
        {"cuCtxCreate", FIRST_VERSION_OF_CREATE_V4, CREATE_V4},
        {"cuCtxCreate", FIRST_VERSION_OF_CREATE_V3, CREATE_V3},
        {"cuCtxCreate", 0, CREATE},
        {"cuCtxCreate_v2", 0, CREATE},
        {"cuCtxCreate_v3", 0, CREATE_V3},
        {"cuCtxCreate_v4", 0, CREATE_V4},
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (version >= names[i].first_version && text_equal(symbol, names[i].name))
            return names[i].entry;
    return ENTRY_COUNT;
}

void *known_driver_wrapper(const char *symbol, const void *function)
{
    enum entry entry = entry_named(symbol, 0);
    for (int slot = 0; entry != ENTRY_COUNT && slot < SLOTS; slot++)
        if (__atomic_load_n(&real_functions[entry][slot], __ATOMIC_ACQUIRE) == function)
            return wrappers[entry][slot];
    return NULL;
}

void *wrapped_driver_entry(const void *wrapper)
{
    for (enum entry entry = INIT; entry < ENTRY_COUNT; entry++)
        for (int slot = 0; slot < SLOTS; slot++)
            if (wrappers[entry][slot] == wrapper)
                return __atomic_load_n(&real_functions[entry][slot], __ATOMIC_ACQUIRE);
    return NULL;
}

void *wrap_driver_entry(const char *symbol, int version, void *function)
{
    enum entry entry = entry_named(symbol, version);
    if (entry == ENTRY_COUNT || !run_ready() || !run.wraps_driver)
        return function;
    for (int slot = 0; slot < SLOTS; slot++) {
        if (function == wrappers[entry][slot]) /* a driver that answers through dlsym */
            return function;
        void *held = NULL;
        if (__atomic_compare_exchange_n(&real_functions[entry][slot], &held, function, false,
                                        __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE) ||
            held == function)
            return wrappers[entry][slot];
    }
    return function;
}
