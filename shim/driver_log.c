#include "driver_log.h"

#include "driver_errors.h"
#include "live_log.h"
#include "next_definition.h"
#include "process.h"
#include "run.h"
#include "safe_read.h"

#include <dlfcn.h>
#include <errno.h>

#define REGISTER_NAME "cuLogsRegisterCallback"
#define MOST_DRIVERS 4
#define TRIES 16 /* other handles may be used before the driver's */

typedef int register_callback(void (*callback)(void *, int, char *, size_t), void *data,
                              void **handle);

int driver_log_tries;
static void *registered[MOST_DRIVERS], *last_tried, *linked;

static bool is_driver(const char *path)
{
    return path && trace_after_prefix(file_name_of(path), "libcuda.so");
}

void driver_log_expect(const char *path)
{
    if (run.wraps_driver && is_driver(path)) {
        last_tried = NULL;
        driver_log_tries = TRIES;
    }
}

static void on_log_message(void *data, int level, char *message, size_t length)
{
    enum { ERROR_LEVEL = 0 };
    (void)data;
    if (level != ERROR_LEVEL || !message)
        return;
    driver_errors_add(message, length);
    /* A program that links to libcuda calls cuInit past the wrapper. */
    const char *status =
        bytes_have(message, length, ") from cuInit") ? text_find(message, "Returning ") : NULL;
    if (status) {
        status += text_length("Returning ");
        log_failed_init((int)parse_number(&status, 10));
    }
}

/* Lazy stubs export the driver's names too, and abort where there is no driver behind them. */
static bool is_in_driver(const void *function)
{
    Dl_info owner;
    return function && NEXT(dladdr)(function, &owner) && is_driver(owner.dli_fname);
}

static void register_with(void *function)
{
    for (size_t i = 0; function && i < MOST_DRIVERS; i++) {
        void *held = NULL, *handle;
        if (!__atomic_compare_exchange_n(&registered[i], &held, function, false, __ATOMIC_RELAXED,
                                         __ATOMIC_RELAXED)) {
            if (held == function)
                return;
            continue;
        }
        if (((register_callback *)function)(on_log_message, NULL, &handle) == 0) {
            struct buffer records = event_begin("listening");
            event_end(&records);
        }
        return;
    }
}

void driver_log_register_through(void *handle)
{
    if (handle == last_tried)
        return;
    int saved_errno = errno;
    last_tried = handle;
    driver_log_tries--;
    if (is_in_driver(NEXT(dlsym)(handle, "cuInit"))) {
        driver_log_tries = 0;
        register_with(NEXT(dlsym)(handle, REGISTER_NAME));
    }
    NEXT(dlerror)();
    errno = saved_errno;
}

void driver_log_find_linked(void)
{
    /* Objects before the shim are skipped, because their constructors run after ours. */
    if (driver_log_tries > 0)
        linked = find_behind_shim(REGISTER_NAME);
}

void driver_log_register_at_start(void)
{
    int saved_errno = errno;
    if (is_in_driver(linked))
        register_with(linked);
    errno = saved_errno;
}

void driver_log_note_unload(void)
{
    for (size_t i = 0; i < MOST_DRIVERS; i++)
        if (registered[i] && !is_readable(registered[i]))
            registered[i] = NULL;
}
