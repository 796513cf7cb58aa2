/* Records each exec, so that a child that dies before main, or a tool that is missing, can be
 * explained. These hooks may run in a vfork child: there they change nothing that its parent relies
 * on. */
#include "next_definition.h"
#include "own_stack.h"
#include "process.h"
#include "record.h"
#include "run.h"
#include "safe_read.h"
#include "syscalls.h"

#include <errno.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct launch {
    const char *file;
    char *const *environment;
    bool searches_path, replaces_process;
    long child;
    int error;
    bool is_recorded;
};

/* The kernel answers a bad pointer with EFAULT, where the shim would crash on it. */
static bool has_readable_pointers(struct launch launch)
{
    uint64_t list_page = 0, text_page = 0;
    for (char *const *entry = launch.environment; entry; entry++) {
        if (!is_on_readable_page(entry, &list_page) ||
            (*entry && !is_readable_text(*entry, &text_page)))
            return false;
        if (!*entry)
            break;
    }
    return is_readable_text(launch.file, &text_page);
}

/* True if the trace has room to record the launch. A program that dies before main leaves no other
 * record, so this has a higher priority than a load. */
static bool has_room_for(struct launch launch)
{
    const char *name = file_name_of(launch.file);
    trace_read_size();
    if (process_is_registered() && launch.replaces_process)
        return true;
    if (text_equal(name, "nvcc") || text_equal(name, "ptxas"))
        return trace_has_room(PRIORITY_MEDIUM);
    return trace_has_room(is_system_file(launch.file) ? PRIORITY_LOW : PRIORITY_MEDIUM);
}

static void record_launch(void *argument)
{
    struct launch launch = *(struct launch *)argument;
    if (launch.replaces_process && process_is_registered())
        process_flush();
    if (!run_ready() || !has_readable_pointers(launch) || !has_room_for(launch))
        return;
    struct buffer records = records_open_large();
    record_begin(&records, launch.replaces_process ? "exec" : "spawn");
    record_text(&records, "file", launch.file);
    record_text(&records, "host", run.host);
    record_number(&records, "time", (int64_t)(now_nanoseconds() / 1000));
    record_number(&records, "owner", process.registered_pid ? process.registered_pid : run.pid);
    record_number(&records, "owner_parent", run.parent);
    if (launch.child)
        record_number(&records, "child", launch.child);
    if (launch.error)
        record_number(&records, "errno", launch.error);
    if (launch.searches_path)
        record_text(&records, "search", variable_in(environ, "PATH"));
    record_working_directory(&records);
    record_variables(&records, launch.environment);
    record_end(&records);
    ((struct launch *)argument)->is_recorded = records_close(&records);
    trace_flush(); /* the new program writes to the trace itself */
}

static void record_failure(void *error)
{
    struct buffer records = records_open();
    record_begin(&records, "exec_failed");
    record_number(&records, "errno", *(int *)error);
    record_end(&records);
    records_close(&records);
}

#define RECORDED_EXEC(file, environment, searches_path, call)                                      \
    ({                                                                                             \
        struct launch launch = {file, environment, searches_path, .replaces_process = true};       \
        on_own_stack(record_launch, &launch);                                                      \
        int result = call;                                                                         \
        if (launch.is_recorded)                                                                    \
            on_own_stack(record_failure, &errno);                                                  \
        result;                                                                                    \
    })

EXPORTED int execve(const char *path, char *const arguments[], char *const environment[])
{
    return RECORDED_EXEC(path, environment, false,
                         NEXT_UNCACHED(execve)(path, arguments, environment));
}

EXPORTED int execv(const char *path, char *const arguments[])
{
    return RECORDED_EXEC(path, environ, false, NEXT_UNCACHED(execv)(path, arguments));
}

EXPORTED int execvp(const char *file, char *const arguments[])
{
    return RECORDED_EXEC(file, environ, true, NEXT_UNCACHED(execvp)(file, arguments));
}

EXPORTED int execvpe(const char *file, char *const arguments[], char *const environment[])
{
    return RECORDED_EXEC(file, environment, true,
                         NEXT_UNCACHED(execvpe)(file, arguments, environment));
}

enum list_form { LIST_PLAIN, LIST_SEARCHING, LIST_WITH_ENVIRONMENT };

static int exec_list(enum list_form form, const char *file, const char *first, va_list rest)
{
    va_list counting;
    va_copy(counting, rest);
    size_t count = 0;
    for (const char *argument = first; argument; argument = va_arg(counting, const char *))
        count++;
    va_end(counting);

    char *arguments[count + 1];
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(rest, char *);
    if (form == LIST_SEARCHING)
        return RECORDED_EXEC(file, environ, true, NEXT_UNCACHED(execvp)(file, arguments));
    char *const *environment = form == LIST_PLAIN ? environ : va_arg(rest, char *const *);
    return RECORDED_EXEC(file, environment, false,
                         NEXT_UNCACHED(execve)(file, arguments, environment));
}

#define DEFINE_LIST_EXEC(name, form)                                                               \
    EXPORTED int name(const char *file, const char *first, ...)                                    \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = exec_list(form, file, first, rest);                                           \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

DEFINE_LIST_EXEC(execl, LIST_PLAIN)
DEFINE_LIST_EXEC(execlp, LIST_SEARCHING)
DEFINE_LIST_EXEC(execle, LIST_WITH_ENVIRONMENT)

/* system() and popen() start their shell without passing the exec hooks. A shell that has the shim
 * records what it runs by itself, so only one without the shim is recorded here. */
static void record_shell_without_shim(void *unused)
{
    (void)unused;
    const char *preload = variable_in(environ, "LD_PRELOAD");
    if (!preload || !text_find(preload, "libcudatrace.so"))
        record_launch(&(struct launch){"/bin/sh", .environment = environ});
}

EXPORTED int system(const char *command)
{
    on_own_stack(record_shell_without_shim, NULL);
    return NEXT(system)(command);
}

EXPORTED FILE *popen(const char *command, const char *mode)
{
    on_own_stack(record_shell_without_shim, NULL);
    return NEXT(popen)(command, mode);
}

#define DEFINE_SPAWN(hook, name, versioned_name, searches_path, superseded)                        \
    EXPORTED int hook(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,     \
                      const posix_spawnattr_t *attributes, char *const arguments[],                \
                      char *const environment[])                                                   \
    {                                                                                              \
        __typeof__(&posix_spawn) next = find_next(name, superseded);                               \
        pid_t child = 0;                                                                           \
        pid_t *where = pid ? pid : &child;                                                         \
        int error = next(where, file, actions, attributes, arguments, environment);                \
        on_own_stack(record_launch,                                                                \
                     &(struct launch){file, environment, searches_path,                            \
                                      .child = error ? 0 : *where, .error = error});               \
        return error;                                                                              \
    }                                                                                              \
    __asm__(".symver " #hook "," versioned_name);

/* Before 2.15 posix_spawn ran a file with no "#!" line through sh; old binaries keep that. */
#if defined(__x86_64__)
DEFINE_SPAWN(hook_spawn, "posix_spawn", "posix_spawn@@GLIBC_2.15", false, false)
DEFINE_SPAWN(hook_spawnp, "posix_spawnp", "posix_spawnp@@GLIBC_2.15", true, false)
DEFINE_SPAWN(hook_old_spawn, "posix_spawn", "posix_spawn@GLIBC_2.2.5", false, true)
DEFINE_SPAWN(hook_old_spawnp, "posix_spawnp", "posix_spawnp@GLIBC_2.2.5", true, true)
#else
DEFINE_SPAWN(hook_spawn, "posix_spawn", "posix_spawn@@GLIBC_2.17", false, false)
DEFINE_SPAWN(hook_spawnp, "posix_spawnp", "posix_spawnp@@GLIBC_2.17", true, false)
#endif
