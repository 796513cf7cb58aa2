#include "driver_hooks.h"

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

enum entry { INIT, GET_PROC, GET_PROC_V2, ENTRY_COUNT };

static void *real_functions[ENTRY_COUNT][SLOTS];

static int call_init(int slot, unsigned flags, const void *caller)
{
    int status = ((int (*)(unsigned))real_functions[INIT][slot])(flags);
    uint64_t hash = hash_number(hash_number('i', (uint64_t)current_pid()), (uint64_t)status);
    if (dedup_event(hash_number(hash, (uint64_t)slot)) == SEEN_BEFORE)
        return status;
    struct buffer records = event_begin("cuInit");
    record_number(&records, "status", status);
    record_number(&records, "caller", (int64_t)caller);
    record_number(&records, "function", (int64_t)real_functions[INIT][slot]);
    /* Reading environ is as safe as it was for the driver, which has just done so. */
    record_text(&records, "visible_devices", variable_in(environ, "CUDA_VISIBLE_DEVICES"));
    event_end(&records);
    return status;
}

/* Records what cuGetProcAddress returned, and wraps the function if it is one of the two. */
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

#define DEFINE_WRAPPERS(slot)                                                                      \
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

static void *const wrappers[ENTRY_COUNT][SLOTS] = {
    [INIT] = {init_0, init_1, init_2, init_3},
    [GET_PROC] = {get_proc_0, get_proc_1, get_proc_2, get_proc_3},
    [GET_PROC_V2] = {get_proc_v2_0, get_proc_v2_1, get_proc_v2_2, get_proc_v2_3},
};

static enum entry entry_named(const char *symbol, int version)
{
    if (text_equal(symbol, "cuInit"))
        return INIT;
    if (text_equal(symbol, "cuGetProcAddress"))
        return version >= FIRST_VERSION_WITH_QUERY_STATUS ? GET_PROC_V2 : GET_PROC;
    return text_equal(symbol, "cuGetProcAddress_v2") ? GET_PROC_V2 : ENTRY_COUNT;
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
