#include "report_at_exit.h"

#include "live_log.h"
#include "objects.h"
#include "own_stack.h"
#include "process.h"
#include "record.h"
#include "stderr_copy.h"
#include "syscalls.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#define STATUS_SIZE (16UL << 10)
#define LEAST_MEMORY (64UL << 20)
#define LEAST_STACK (256UL << 10)

/* All the memory that the exec of the supervisor needs. It is mapped, since the stack may be
 * small. */
struct launch {
    char command[RUN_PATH_SIZE + 32], trace[RUN_PATH_SIZE], pid[24], outcome[24], offset[48];
    char notice[12 * RUN_PATH_SIZE];
    const char *arguments[ARGUMENT_COUNT + 1];
    char *environment[1024];
    _Alignas(8) char entries[16UL << 10];
};

/* What must not have changed since the start for an exec to be safe. */
struct exec_conditions {
    uint64_t shim;    /* a hash of the inode, size and time of the shim's file */
    uint64_t filters; /* grows with each seccomp filter */
    bool is_debugged;
};

static struct exec_conditions at_start;

static uint64_t status_number(const char *status, const char *label)
{
    const char *at = status ? text_find(status, label) : NULL;
    at = at ? at + text_length(label) : "";
    return parse_number(&at, 10);
}

static struct exec_conditions exec_conditions(void)
{
    char *status = scratch_map(STATUS_SIZE);
    /* A thread has its own filters and its own tracer. */
    if (status && !read_small_file("/proc/thread-self/status", status, STATUS_SIZE))
        read_small_file("/proc/self/status", status, STATUS_SIZE);
    struct stat shim;
    stat_path(objects_shim_path(), &shim, 0);
    struct exec_conditions found = {
        hash_number(hash_number(shim.st_ino, (uint64_t)shim.st_size), (uint64_t)shim.st_mtime),
        status_number(status, "\nSeccomp:\t") + status_number(status, "\nSeccomp_filters:\t"),
        status_number(status, "\nTracerPid:\t")};
    scratch_unmap(status, STATUS_SIZE);
    return found;
}

static bool may_replace_process(void)
{
    /* `cudatrace run` reports by itself, but it cannot read the files of another host. */
    return !process.ancestor_reports && (!run.began_on_this_host || !run.command_reports);
}

void remember_exec_conditions(void)
{
    if (may_replace_process())
        at_start = exec_conditions();
}

bool is_report_due(int outcome)
{
    return (process.saw_cuda || (process.saw_failed_load && outcome != 0)) && run.log != LOG_OFF &&
           may_replace_process() && (!run.began_on_this_host || stderr_is_original());
}

/* A Python may fail before it has loaded anything, as the wrong one does. Only the command can tell
 * whether that has to do with the GPU. */
static bool may_have_python_error(int outcome)
{
    return outcome > 0 && run.log != LOG_OFF && run.began_on_this_host &&
           stderr_copy_has_python_error() && stderr_is_original();
}

static bool is_limited(int resource, uint64_t least)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    SYSCALL(SYS_prlimit64, 0, resource, 0, &limit);
    return limit.rlim_cur < least;
}

const char *reason_not_to_exec(void)
{
    struct exec_conditions now = exec_conditions();
    if (now.is_debugged || is_under_valgrind())
        return "a debugger is watching the program end";
    if (now.filters != at_start.filters)
        return "the program has a seccomp filter";
    if (now.shim != at_start.shim)
        return "the shim's file has changed, or is out of reach";
    /* An exec that runs out of memory does not return: it kills the process. */
    if (is_limited(RLIMIT_AS, LEAST_MEMORY) || is_limited(RLIMIT_DATA, LEAST_MEMORY) ||
        is_limited(RLIMIT_STACK, LEAST_STACK))
        return "the program's memory limits are too tight";
    return NULL;
}

static void put_notice(struct buffer *line, const char *reason, const char *trace)
{
    put_text(line, "cudatrace: no report, because ");
    put_text(line, reason);
    put_text(line, "; get it with: ");
    put_report_command(line, trace);
}

void print_why_no_report(int outcome, const char *reason)
{
    static long notified_pid;
    char trace[RUN_PATH_SIZE];
    if (!is_report_due(outcome) || !stderr_is_original() ||
        __atomic_exchange_n(&notified_pid, current_pid(), __ATOMIC_RELAXED) == current_pid())
        return;
    if (!trace_find_path(trace)) {
        log_notice("no report, because no trace could be written");
        return;
    }
    struct buffer line = records_open();
    put_notice(&line, reason, trace);
    write_to_stderr(line.data, line.length);
    records_discard(&line);
}

static bool find_command(struct launch *launch)
{
    static const char places[][24] = {"cudatrace", "../bin/cudatrace", "../../bin/cudatrace"};
    const char *shim = objects_shim_path();
    for (size_t i = 0; *shim && i < sizeof places / sizeof *places; i++) {
        struct buffer command = BUFFER_OVER(launch->command);
        put_bytes(&command, shim, (size_t)(file_name_of(shim) - shim));
        put_text(&command, places[i]);
        struct stat status;
        if (stat_path(launch->command, &status, 0) && S_ISREG(status.st_mode))
            return true;
    }
    return false;
}

/* True if the directory has too many traces. A report prunes too, so this matters only without
 * one. */
static bool needs_pruning(struct launch *launch)
{
    /* A job's thousand ranks must not each list the directory. */
    if (!may_replace_process() || run.pid != current_pid() || run.is_rank ||
        !trace_find_path(launch->trace))
        return false;
    struct buffer path = BUFFER_OVER(launch->command);
    put_bytes(&path, launch->trace, (size_t)(file_name_of(launch->trace) - launch->trace));
    long directory = open_path(path.data, O_RDONLY | O_DIRECTORY, 0), traces = 0, got;
    if (directory < 0)
        return false;
    while ((got = SYSCALL(SYS_getdents64, directory, launch->entries, sizeof launch->entries)) >
           0) {
        for (const char *at = launch->entries; at < launch->entries + got;) {
            const struct dirent64 *entry = (const void *)at;
            const char *suffix = text_find(entry->d_name, TRACE_SUFFIX);
            traces += suffix && text_equal(suffix, TRACE_SUFFIX);
            at += entry->d_reclen;
        }
    }
    SYSCALL(SYS_close, directory);
    struct stat kept;
    put_text(&path, TRACE_KEPT_FILE);
    stat_path(path.data, &kept, AT_SYMLINK_NOFOLLOW);
    return traces >
           (kept.st_size > TRACE_RUNS_KEPT ? kept.st_size : TRACE_RUNS_KEPT) + TRACE_PRUNE_SLACK;
}

/* Leaves out the loader's variables, which may be what is broken. The trace has their values. */
static void copy_environment(struct launch *launch, char **variables)
{
    size_t count = 0, most = sizeof launch->environment / sizeof *launch->environment - 1;
    struct buffer offset = BUFFER_OVER(launch->offset);
    put_text(&offset, TRACE_OFFSET_VARIABLE "=");
    put_number(&offset, process.offset);
    launch->environment[count++] = launch->offset;
    for (; variables && *variables && count < most; variables++)
        if (!trace_after_prefix(*variables, "LD_"))
            launch->environment[count++] = *variables;
}

/* Returns only if it cannot exec, with the reason. */
static const char *exec_supervisor(struct launch *launch, int outcome, const char *job, bool prints)
{
    if (!trace_find_path(launch->trace) || process.start_is_lost)
        return "the trace is full, and lacks this process";
    if (!find_command(launch))
        return "the cudatrace command is not beside the shim";
    const char *reason = reason_not_to_exec();
    if (reason)
        return reason;
    put_number(&BUFFER_OVER(launch->pid), (uint64_t)current_pid());
    struct buffer text = BUFFER_OVER(launch->outcome);
    put_text(&text, outcome < 0 ? "-" : "");
    put_number(&text, (uint64_t)(outcome < 0 ? -outcome : outcome));
    if (prints) {
        put_notice(&BUFFER_OVER(launch->notice), "it did not finish", launch->trace);
        SYSCALL(SYS_fcntl, STDERR_FILENO, F_SETFD, 0); /* Node marks it close-on-exec */
    }
    const char **arguments = launch->arguments;
    arguments[SUPERVISOR_NAME] = arguments[COMMAND_NAME] = "cudatrace";
    arguments[OUTCOME] = launch->outcome;
    arguments[FAILURE_NOTICE] = launch->notice;
    arguments[COMMAND_PATH] = launch->command;
    arguments[JOB] = job;
    arguments[TRACE] = launch->trace;
    arguments[PID] = launch->pid;
    copy_environment(launch, startup_environment_read().variables);
    SYSCALL(SYS_execve, objects_shim_path(), arguments, launch->environment);
    return "the shim's file cannot be executed";
}

void exec_report(int outcome)
{
    struct launch *launch = may_replace_process() ? scratch_map(sizeof *launch) : NULL;
    if (!launch)
        print_why_no_report(outcome, "there is no memory for it");
    else if (is_report_due(outcome) && run.began_on_this_host)
        print_why_no_report(outcome, exec_supervisor(launch, outcome, "--report-at-exit", true));
    else if (is_report_due(outcome))
        exec_supervisor(launch, outcome, "--collect-at-exit", false);
    else if (may_have_python_error(outcome))
        exec_supervisor(launch, outcome, "--report-findings-at-exit", true);
    else if (needs_pruning(launch))
        exec_supervisor(launch, outcome, "--prune-at-exit", false);
    scratch_unmap(launch, sizeof *launch);
}
