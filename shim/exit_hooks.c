/* Hooks the end of the process. The shim waits until the program has nothing left to do, and only
 * then records how it ended and starts the report. */
#include "exit_hooks.h"

#include "next_definition.h"
#include "own_stack.h"
#include "process.h"
#include "record.h"
#include "report_at_exit.h"
#include "run.h"
#include "syscalls.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define SIGNAL_COUNT 64
#define HAS_RESTORER 0x04000000 /* x86-64 delivers no signal to a handler without one */

void __cxa_finalize(void *library);

struct kernel_sigaction {
    void (*handler)(int);
    unsigned long flags;
    void (*restorer)(int);
    uint64_t mask;
};

static long ended_pid; /* set once the program is over; a vfork child may leave its own here */

static _Noreturn void sleep_forever(int signal)
{
    (void)signal;
    for (;;)
        SYSCALL(SYS_ppoll);
}

/* Untraced, the process would be gone by now. So from here on no signal, no crash and no exit in
 * another thread may change its status: the thread that meets one stops there. */
static void freeze_outcome(void)
{
    const struct kernel_sigaction sleeping = {sleep_forever, HAS_RESTORER | SA_ONSTACK,
                                              sleep_forever, ~0ULL};
    set_signal_mask(~0ULL);
    if (__atomic_exchange_n(&ended_pid, current_pid(), __ATOMIC_ACQ_REL) == current_pid())
        sleep_forever(0);
    SYSCALL(SYS_rt_sigaction, SIGSEGV, &sleeping, 0,
            sizeof sleeping.mask); /* the likeliest first */
    for (int signal = 1; signal <= SIGNAL_COUNT; signal++)
        SYSCALL(SYS_rt_sigaction, signal, &sleeping, 0, sizeof sleeping.mask);
}

static void sleep_if_ended(void)
{
    if (__atomic_load_n(&ended_pid, __ATOMIC_ACQUIRE) == current_pid())
        sleep_forever(0);
}

/* An outcome is a status, or minus a signal. False if the trace has no room for this process. */
static bool record_ending(int outcome)
{
    if (!process_is_registered() && !process_register(PRIORITY_MEDIUM))
        return false;
    process_flush();
    struct buffer records = event_begin("exit");
    record_number(&records, outcome < 0 ? "signal" : "status", outcome < 0 ? -outcome : outcome);
    event_end(&records);
    trace_flush();
    return true;
}

static void record_and_report(void *outcome)
{
    if (record_ending(*(int *)outcome))
        exec_report(*(int *)outcome);
}

static _Noreturn void finish(int outcome)
{
    freeze_outcome();
    on_own_stack(record_and_report, &outcome);
    end_with(outcome);
}

/* Records an ending that other code has yet to carry out, and may still change. No report
 * follows. */
static void note_coming_end(int outcome, const char *reason)
{
    sleep_if_ended();
    if (record_ending(outcome))
        print_why_no_report(outcome, reason);
}

/* Until the last flush is done, a crash in another thread ends the process as it would untraced.
 * Nothing is recorded before then, so that such a thread gets no more time to crash in. */
static void finish_at_exit(int status, void *unused)
{
    (void)unused;
    if (!process_has_ending_to_record(status & 0xFF))
        return;
    /* All that exit would still do: the handlers that are older than this one, and then stdio. */
    __cxa_finalize(NULL);
    NEXT(fcloseall)();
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

static void note_hooked_exit(void *status)
{
    note_coming_end(*(int *)status, "another library has a hook on _exit");
}

static _Noreturn void exit_at_once(const char *name, int status)
{
    int outcome = status & 0xFF;
    if (process_has_ending_to_record(outcome)) { /* so a vfork child leaves before any write */
        if (!next_is_foreign(name))
            finish(outcome);
        on_own_stack(note_hooked_exit, &outcome);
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

/* Why the real abort has to run. NULL if it would do no more than end the process with SIGABRT. */
static const char *reason_to_call_abort(void)
{
    struct kernel_sigaction action = {0};
    SYSCALL(SYS_rt_sigaction, SIGABRT, 0, &action, sizeof action.mask);
    if ((action.handler != SIG_DFL && action.handler != SIG_IGN) || next_is_foreign("abort"))
        return "the program handles its own abort";
    if (!find_next("memfd_create", false)) /* a test for glibc 2.27, which added it */
        return "abort flushes the program's output in glibc before 2.27";
    if (may_dump_core())
        return "the program is about to leave a core";
    return reason_not_to_exec();
}

static void note_abort(void *unused)
{
    (void)unused;
    const char *reason = reason_to_call_abort();
    if (!reason && is_report_due(-SIGABRT))
        finish(-SIGABRT);
    note_coming_end(-SIGABRT, reason);
}

EXPORTED void abort(void)
{
    if (process_has_ending_to_record(true))
        on_own_stack(note_abort, NULL);
    NEXT_UNCACHED(abort)();
    __builtin_unreachable();
}
