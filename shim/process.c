#include "process.h"

#include "contexts.h"
#include "driver_errors.h"
#include "driver_log.h"
#include "exit_hooks.h"
#include "lookups.h"
#include "next_definition.h"
#include "objects.h"
#include "own_stack.h"
#include "pytest_report.h"
#include "record.h"
#include "report_at_exit.h"
#include "run.h"
#include "stderr_copy.h"
#include "stderr_hooks.h"
#include "stderr_target.h"
#include "syscalls.h"

#include <link.h>
#include <linux/limits.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#define ARGUMENTS_SIZE (16UL << 10)

struct process process;

/* A vfork child that calls a recording hook registers itself in its parent's memory. */
static struct process before_fork;

#define PATH_FLAGS "EIPs" /* Python's options that shorten its import path */

static void add_path_flags(char *flags, const char *option)
{
    for (const char *letter = PATH_FLAGS; *letter; letter++) {
        const char flag[] = {*letter, 0};
        if (text_find(option, flag) && !text_find(flags, flag))
            flags[text_length(flags)] = *letter;
    }
}

/* Arguments can hold secrets, so only an interpreter's script or module is recorded. `flags` gets
 * those of PATH_FLAGS that Python was given. */
static const char *script_among(const char *arguments, char *flags)
{
    const char *program = file_name_of(arguments);
    const char *argument = trace_next_name(arguments);
    if (text_equal(program, "sh") || text_equal(program, "bash") || text_equal(program, "julia"))
        return *argument && *argument != '-' ? argument : NULL;
    if (!trace_after_prefix(program, "python"))
        return NULL;
    for (; *argument == '-'; argument = trace_next_name(argument)) {
        if (text_equal(argument, "-m"))
            return trace_next_name(argument);
        if (argument[1] == 'W' || argument[1] == 'X') { /* its value is joined on, or is the next */
            argument = argument[2] ? argument : trace_next_name(argument);
            continue;
        }
        if (!argument[1] || argument[1] == '-' || text_find(argument, "c") ||
            text_find(argument, "m"))
            return NULL;
        add_path_flags(flags, argument);
    }
    return *argument ? argument : NULL;
}

static void record_program(struct buffer *records)
{
    char *scratch = scratch_map(ARGUMENTS_SIZE);
    if (!scratch)
        return;
    SYSCALL(SYS_readlinkat, -1, "/proc/self/exe", scratch, PATH_MAX);
    record_text(records, "exe", *scratch ? scratch : NULL);
    record_text(records, "invoked", (const char *)getauxval(AT_EXECFN));
    /* The room left over is zero, which ends a walk over arguments that were cut short. */
    char *arguments = scratch + PATH_MAX + 1;
    read_small_file("/proc/self/cmdline", arguments, ARGUMENTS_SIZE / 2);
    record_text(records, "argv0", arguments);
    char flags[sizeof PATH_FLAGS] = "";
    record_text(records, "script", script_among(arguments, flags));
    if (*flags)
        record_text(records, "python_flags", flags);
    scratch_unmap(scratch, ARGUMENTS_SIZE);
}

static void record_start(void)
{
    struct buffer records = records_open_large();
    record_begin(&records, "start");
    record_number(&records, "parent", run.pid == current_pid() ? run.parent : run.pid);
    record_text(&records, "host", run.host);
    record_number(&records, "uid", SYSCALL(SYS_geteuid));
    record_program(&records);
    record_working_directory(&records);
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    SYSCALL(SYS_prlimit64, 0, RLIMIT_AS, 0, &limit);
    if (limit.rlim_cur != RLIM_INFINITY)
        record_number(&records, "address_limit", (int64_t)limit.rlim_cur);
    struct startup_environment environment = startup_environment_read();
    record_variables(&records, environment.variables);
    startup_environment_free(environment);
    record_end(&records);
    put_text(&records, trace_thinning_record()); /* for a reader that begins here */
    process.start_is_lost = !records_close(&records);
    objects_scan(NULL);
    remember_exec_conditions();
}

static void record_fork(long parent)
{
    before_fork = process;
    before_fork.registered_pid = parent;
    lookups_forget_batch();
    process.ancestor_reports |= process.saw_cuda;
    process.saw_failed_load = false;
    struct buffer records = records_open();
    record_begin(&records, "fork");
    record_number(&records, "parent", parent);
    record_number(&records, "opens", (int64_t)process.opens);
    record_end(&records);
    records_close(&records);
}

/* Restores the parent's state, if a vfork child has registered itself in the parent's memory. */
static void undo_vfork_child(long pid)
{
    if (before_fork.registered_pid != pid || process.registered_pid == pid)
        return;
    process.ancestor_reports = before_fork.ancestor_reports;
    process.saw_failed_load |= before_fork.saw_failed_load;
    __atomic_store_n(&process.registered_pid, pid, __ATOMIC_RELEASE);
}

static bool is_registered_as(long pid)
{
    undo_vfork_child(pid);
    return process.registered_pid == pid;
}

bool process_is_registered(void)
{
    return is_registered_as(current_pid());
}

void process_flush(void)
{
    if (process.unsettled_loads)
        objects_update();
    struct buffer records = records_open();
    lookups_move_batch(&records);
    records_close(&records);
    contexts_flush();
    driver_errors_flush();
    stderr_copy_flush();
}

bool process_register(enum priority priority)
{
    return process_register_as(current_pid(), priority);
}

bool process_register_as(long pid, enum priority priority)
{
    if (!run_ready() || !trace_has_room(priority))
        return false;
    if (is_registered_as(pid))
        return true;
    uint64_t size = trace_read_size();
    if (!trace_has_room(priority))
        return false;
    long previous = __atomic_exchange_n(&process.registered_pid, pid, __ATOMIC_ACQ_REL);
    if (previous == 0) {
        process.offset = size;
        record_start();
    } else if (previous != pid) {
        record_fork(previous);
    }
    return true;
}

static void look_for_trace(void *exists)
{
    *(bool *)exists = trace_exists();
}

bool process_has_ending_to_record(bool has_failed)
{
    if (process_is_registered() || (has_failed && stderr_copy_is_pending()))
        return true;
    /* A job script does nothing worth a record, but its ending is the run's. */
    bool began_traced_run = false;
    if (run.first_pid && run.first_pid == current_pid())
        on_own_stack(look_for_trace, &began_traced_run);
    return began_traced_run;
}

struct buffer event_begin(const char *event)
{
    return event_begin_as(current_pid(), event);
}

struct buffer event_begin_as(long pid, const char *event)
{
    if (!process_register_as(pid, PRIORITY_HIGH))
        return (struct buffer){0};
    struct buffer records = records_open();
    records.pid = pid;
    lookups_move_batch(&records);
    record_begin(&records, event);
    return records;
}

void event_end(struct buffer *records)
{
    record_end(records);
    records_close(records);
}

bool is_system_file(const char *path)
{
    static const char prefixes[][12] = {"/lib/",       "/lib64/", "/usr/lib/",
                                        "/usr/lib64/", "/bin/",   "/usr/bin/"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (trace_after_prefix(path, prefixes[i]))
            return !trace_is_cuda_name(file_name_of(path));
    return false;
}

/* A job script starts thousands of system programs. They enter the trace only if they do
 * something. */
static void register_unless_system_program(void)
{
    const char *invoked = (const char *)getauxval(AT_EXECFN);
    bool is_system_program = invoked && is_system_file(invoked), has_cuda = false;
    for (const struct link_map *object = first_object(); object; object = object->l_next) {
        if (object->l_ld != own_dynamic && text_find(object->l_name, "/")) {
            is_system_program = is_system_program && is_system_file(object->l_name);
            has_cuda = has_cuda || trace_is_cuda_name(file_name_of(object->l_name));
        }
    }
    if (!is_system_program)
        process_register(has_cuda ? PRIORITY_HIGH : PRIORITY_LOW);
}

static void forget_parent(void)
{
    stderr_copy_forget();
    stderr_may_have_changed();
    driver_errors_forget();
}

/* pthread_atfork, which old glibc keeps out of libc.so. */
int __register_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void),
                      void *library);

__attribute__((constructor)) static void begin_tracing(int count, char **arguments)
{
    process.has_run_constructor = true;
    if (!run_ready())
        return;
    run_publish(count, arguments);
    watch_exit();
    start_copying_stderr();
    pytest_report_begin(count, arguments);
    NEXT(__register_atfork)(NULL, NULL, forget_parent, NULL);
    /* Nothing has called dlopen, so no other thread can be changing the loader's list. */
    if (!process.has_opened) {
        register_unless_system_program();
        driver_log_find_linked();
    } else {
        process_register(PRIORITY_LOW);
    }
    driver_log_register_at_start();
}
