/* The end of the process. The shim waits until the program has nothing left to do, and only then
 * records how it ended and makes way for the report. */
#include "exit_hooks.h"

#include "next.h"
#include "process.h"
#include "record.h"
#include "reporter.h"
#include "run.h"
#include "system.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define SIGNAL_COUNT 64
#define HAS_RESTORER 0x04000000 /* x86-64 delivers no signal to a handler without one */
#define FLUSH_GRACE_NANOSECONDS 50000000

void __cxa_finalize(void *library);

struct kernel_sigaction {
    void (*handler)(int);
    unsigned long flags;
    void (*restorer)(int);
    uint64_t mask;
};

static long ended_pid; /* set once the program is over; a vfork child may leave its own here */

static _Noreturn void park(int signal)
{
    (void)signal;
    for (;;)
        SYSCALL(SYS_ppoll);
}

/* Untraced, the process would be gone by now. So from here on no signal, no crash and no exit in
 * another thread may change its status: the thread that meets one stops there. */
static void end_program(void)
{
    const struct kernel_sigaction parking = {park, HAS_RESTORER | SA_ONSTACK, park, ~0ULL};
    set_signal_mask(~0ULL);
    if (__atomic_exchange_n(&ended_pid, current_pid(), __ATOMIC_ACQ_REL) == current_pid())
        park(0);
    SYSCALL(SYS_rt_sigaction, SIGSEGV, &parking, 0, sizeof parking.mask); /* the likeliest first */
    for (int signal = 1; signal <= SIGNAL_COUNT; signal++)
        SYSCALL(SYS_rt_sigaction, signal, &parking, 0, sizeof parking.mask);
}

static void park_if_ended(void)
{
    if (__atomic_load_n(&ended_pid, __ATOMIC_ACQUIRE) == current_pid())
        park(0);
}

static _Noreturn void crash_unless_ended(int signal)
{
    SYSCALL(SYS_nanosleep, &(struct timespec){.tv_nsec = FLUSH_GRACE_NANOSECONDS});
    park_if_ended();
    end_with(-signal);
}

/* A busy machine takes the processor away at the last write, and more often from a process that
 * has spent some of its turn on tracing. A thread that trips over what the destructors freed must
 * not gain by that, so it waits for a moment, as if it had been scheduled later. */
static void flush_ahead_of_crashes(void)
{
    const struct kernel_sigaction waiting = {crash_unless_ended, HAS_RESTORER | SA_ONSTACK, park,
                                             ~0ULL};
    struct kernel_sigaction own = {0};
    SYSCALL(SYS_rt_sigaction, SIGSEGV, 0, &own, sizeof own.mask);
    if (own.handler == SIG_DFL)
        SYSCALL(SYS_rt_sigaction, SIGSEGV, &waiting, 0, sizeof waiting.mask);
    NEXT(fcloseall)();
}

/* An outcome is a status, or minus a signal. */
static void record_ending(int outcome)
{
    process_flush();
    struct buffer records = event_begin("exit");
    record_number(&records, outcome < 0 ? "signal" : "status", outcome < 0 ? -outcome : outcome);
    event_end(&records);
}

static _Noreturn void finish(int outcome)
{
    end_program();
    record_ending(outcome);
    hand_over(outcome);
    end_with(outcome);
}

/* For an ending that other code has yet to carry out, and may still change. */
static void note_coming_end(int outcome, const char *obstacle)
{
    park_if_ended();
    record_ending(outcome);
    decline_report(outcome, obstacle);
}

static bool has_ending_to_record(int outcome)
{
    return outcome ? process_announce_failure() : process_is_announced();
}

static void finish_at_exit(int status, void *unused)
{
    (void)unused;
    if (!has_ending_to_record(status & 0xFF))
        return;
    /* All that exit would still do: the handlers that are older than this one, and then stdio. */
    __cxa_finalize(NULL);
    flush_ahead_of_crashes();
    finish(status & 0xFF);
}

void watch_exit(void)
{
    static bool is_watching;
    if (run_ready() && !__atomic_test_and_set(&is_watching, __ATOMIC_RELAXED))
        NEXT(on_exit)(finish_at_exit, NULL);
}

/* __cxa_finalize does not run this kind of handler, so none may be older than the shim's. */
EXPORTED int on_exit(void (*handler)(int, void *), void *argument)
{
    watch_exit();
    return NEXT(on_exit)(handler, argument);
}

static _Noreturn void exit_at_once(const char *name, int status)
{
    if (has_ending_to_record(status & 0xFF)) { /* so a vfork child leaves before any write */
        if (!next_is_foreign(name))
            finish(status & 0xFF);
        note_coming_end(status & 0xFF, "another library has a hook on _exit");
    }
    ((void (*)(int))find_next(name, false))(status);
    __builtin_unreachable();
}

EXPORTED void _exit(int status)
{
    exit_at_once("_exit", status);
}

EXPORTED void _Exit(int status)
{
    exit_at_once("_Exit", status);
}

static bool may_dump_core(void)
{
    char pattern[8];
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    SYSCALL(SYS_prlimit64, 0, RLIMIT_CORE, 0, &limit);
    /* A core that goes to a pipe or a socket heeds no limit. */
    return limit.rlim_cur ||
           !read_small_file("/proc/sys/kernel/core_pattern", pattern, sizeof pattern) ||
           *pattern == '|' || *pattern == '@';
}

/* NULL if abort would do no more than end the process by its signal. */
static const char *what_abort_must_do(void)
{
    struct kernel_sigaction action = {0};
    SYSCALL(SYS_rt_sigaction, SIGABRT, 0, &action, sizeof action.mask);
    if ((action.handler != SIG_DFL && action.handler != SIG_IGN) || next_is_foreign("abort"))
        return "the program handles its own abort";
    if (!find_next("memfd_create", false)) /* which came with 2.27 too */
        return "abort flushes the program's output in glibc before 2.27";
    if (may_dump_core())
        return "the program is about to leave a core";
    return obstacle_to_report();
}

EXPORTED void abort(void)
{
    if (has_ending_to_record(-SIGABRT)) {
        const char *obstacle = what_abort_must_do();
        if (!obstacle && has_report(-SIGABRT))
            finish(-SIGABRT);
        note_coming_end(-SIGABRT, obstacle);
    }
    NEXT_UNCACHED(abort)();
    __builtin_unreachable();
}
