/* Records how the process ends, and starts the report where it is this process's to give. */
#include "exit_hooks.h"

#include "live_log.h"
#include "next.h"
#include "objects.h"
#include "process.h"
#include "record.h"
#include "reporter.h"
#include "run.h"
#include "system.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* glibc 2.17 lacks it, and so reports after the destructors. */
extern int __cxa_thread_atexit_impl(void (*destructor)(void *), void *argument, void *library)
    __attribute__((weak, visibility("default")));

static struct {
    long pid, thread; /* the first to end the process */
    int outcome;      /* as last recorded: a status, or minus a signal */
    bool is_recorded;
} ending;

static void record_ending(int outcome)
{
    ending.outcome = outcome;
    process_flush();
    struct buffer records = event_begin("exit");
    record_number(&records, outcome < 0 ? "signal" : "status", outcome < 0 ? -outcome : outcome);
    event_end(&records);
}

static bool may_report(void)
{
    /* Nobody else can read the files of a host where the run did not begin. */
    return run.log != LOG_OFF && !process.ancestor_reports &&
           (!run.began_on_this_host || !run.command_reports);
}

static bool has_report(int outcome)
{
    return (process.saw_cuda || (process.saw_failed_load && outcome != 0)) && may_report() &&
           (!run.began_on_this_host || stderr_is_the_users());
}

/* Untraced, the thread that came first would have ended the process by now, with its own status.
 * The wait has a limit, because a SIGABRT handler may carry on. */
static void yield_to_ending_thread(void)
{
    const struct timespec pause = {.tv_nsec = 10000000};
    enum { PAUSES_PER_SECOND = 100, PAUSES_AFTERWARDS = 25 };
    int left = (TRACE_REPORT_DEADLINE_SECONDS + 1) * PAUSES_PER_SECOND;
    for (; left > 0; left--) {
        if (left > PAUSES_AFTERWARDS && __atomic_load_n(&ending.is_recorded, __ATOMIC_ACQUIRE))
            left = PAUSES_AFTERWARDS;
        SYSCALL(SYS_nanosleep, &pause, 0);
    }
}

static void finish(int outcome)
{
    if (!process_is_announced()) /* so a vfork child leaves before any write */
        return;
    long pid = current_pid(), thread = SYSCALL(SYS_gettid);
    if (__atomic_exchange_n(&ending.pid, pid, __ATOMIC_ACQ_REL) != pid) {
        __atomic_store_n(&ending.thread, thread, __ATOMIC_RELEASE);
        __atomic_store_n(&ending.is_recorded, false, __ATOMIC_RELEASE);
        record_ending(outcome);
        if (has_report(outcome))
            start_reporter(run.began_on_this_host ? REPORT_TO_STDERR : REPORT_TO_FILE);
        __atomic_store_n(&ending.is_recorded, true, __ATOMIC_RELEASE);
    } else if (__atomic_load_n(&ending.thread, __ATOMIC_ACQUIRE) != thread) {
        yield_to_ending_thread();
    } else if (outcome != ending.outcome) { /* a destructor or a handler changed the ending */
        record_ending(outcome);
    } else {
        process_flush();
    }
}

static void finish_at_exit(int status, void *unused)
{
    (void)unused;
    finish(status & 0xFF);
}

void watch_exit(void)
{
    on_exit(finish_at_exit, NULL);
}

/* Other threads run on while the report is made. After the destructors they would be running on
 * freed data, for far longer than they do untraced, so a report cannot wait until then. */
static void finish_before_destructors(int status, void *unused)
{
    (void)unused;
    enum { LINKS_WITH_ONE_THREAD = 3 };
    struct stat threads;
    if (has_report(status & 0xFF) && stat_path("/proc/self/task", &threads, 0) &&
        threads.st_nlink > LINKS_WITH_ONE_THREAD)
        finish(status & 0xFF);
}

/* exit() runs its thread's thread-local destructors first, and then the newest handler. */
static void become_newest_handler(void *unused)
{
    (void)unused;
    if (process.saw_cuda || process.saw_failed_load)
        on_exit(finish_before_destructors, NULL);
}

void watch_start_of_exit(void)
{
    static bool is_watching; /* written by the main thread alone */
    if (is_watching || !__cxa_thread_atexit_impl || !may_report() ||
        SYSCALL(SYS_gettid) != current_pid())
        return;
    is_watching = true;
    int saved_errno = errno;
    __cxa_thread_atexit_impl(become_newest_handler, NULL, &is_watching);
    errno = saved_errno;
}

EXPORTED void _exit(int status)
{
    finish(status & 0xFF);
    NEXT_UNCACHED(_exit)(status);
    __builtin_unreachable();
}

EXPORTED void _Exit(int status)
{
    finish(status & 0xFF);
    NEXT_UNCACHED(_Exit)(status);
    __builtin_unreachable();
}

EXPORTED void abort(void)
{
    finish(-SIGABRT);
    NEXT_UNCACHED(abort)();
    __builtin_unreachable();
}
