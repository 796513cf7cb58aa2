#include "driver_log.h"

#include "driver_errors.h"
#include "next.h"
#include "process.h"
#include "run.h"

#include <dlfcn.h>
#include <errno.h>

#define REGISTER_NAME "cuLogsRegisterCallback"
#define MOST_DRIVERS 4
#define TRIES 16 /* other threads, and other libraries, may make their lookups first */

typedef int register_callback(void (*callback)(void *, int, char *, size_t), void *data,
                              void **handle);

int driver_log_tries;
static void *registered[MOST_DRIVERS];

void driver_log_expect(const char *path)
{
    if (run.wraps_driver && trace_after_prefix(file_name_of(path), "libcuda.so"))
        driver_log_tries = TRIES;
}

static void hear(void *data, int level, char *message, size_t length)
{
    enum { ERROR_LEVEL = 0 };
    (void)data;
    if (level == ERROR_LEVEL && message)
        driver_errors_add(message, length);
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
        if (((register_callback *)function)(hear, NULL, &handle) == 0) {
            struct buffer records = event_begin("listening");
            event_end(&records);
        }
        return;
    }
}

void driver_log_listen_through(void *handle)
{
    int saved_errno = errno;
    driver_log_tries--;
    if (NEXT(dlsym)(handle, "cuInit")) {
        driver_log_tries = 0;
        register_with(NEXT(dlsym)(handle, REGISTER_NAME));
    }
    NEXT(dlerror)();
    errno = saved_errno;
}

void driver_log_listen_at_start(void)
{
    int saved_errno = errno;
    /* What comes before the shim has yet to run its constructors. */
    if (driver_log_tries > 0)
        register_with(find_behind_shim(REGISTER_NAME));
    errno = saved_errno;
}

void driver_log_note_unload(void)
{
    for (size_t i = 0; i < MOST_DRIVERS; i++)
        if (registered[i] && !is_mapped(registered[i]))
            registered[i] = NULL;
}
