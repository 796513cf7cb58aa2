#include "system/stacks/tracer.h"

#include "system/live_process.h"
#include "system/stacks/unwind.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

int attach_to_tree(pid_t first)
{
    long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
    return ptrace(PTRACE_SEIZE, first, 0, options) == 0 ? 0 : errno;
}

/* A fault that has a handler is no crash: Java and Go have them in healthy runs. A handler that
 * gives up raises the signal again, or aborts, and the first fault is then still on the stack. A
 * signal from another process says nothing about this one's code. */
static bool is_crash(pid_t thread, long pid, int signal)
{
    siginfo_t cause = {0};
    return is_crash_signal(signal) && !is_signal_handled(thread, signal) &&
           ptrace(PTRACE_GETSIGINFO, thread, 0, &cause) == 0 &&
           (cause.si_code > 0 || cause.si_pid == pid);
}

static void look_at_signal(pid_t thread, int signal, signal_observer *observe, void *context)
{
    bool is_interruption = signal == SIGINT || signal == SIGTERM;
    long pid = is_interruption || is_crash_signal(signal) ? process_of_thread(thread) : 0;
    if (!pid || !(is_interruption || is_crash(thread, pid, signal)))
        return;
    struct unwinder *unwinder = open_unwinder(thread);
    struct thread_stack *stack = unwinder ? unwind_stopped(unwinder, thread, !is_interruption)
                                          : NEW(struct thread_stack, .thread = thread);
    if (unwinder)
        close_unwinder(unwinder);
    stack->pid = pid;
    observe(context, signal, stack);
}

static bool is_stop_signal(int signal)
{
    return signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

int follow_tree(pid_t first, signal_observer *observe, void *context)
{
    for (;;) {
        int status = 0;
        pid_t thread = waitpid(-1, &status, __WALL);
        if ((thread < 0 && errno != EINTR) || (thread == first && !WIFSTOPPED(status)))
            return status;
        if (thread < 0 || !WIFSTOPPED(status))
            continue;
        int signal = WSTOPSIG(status), event = status >> 16;
        if (!event)
            look_at_signal(thread, signal, observe, context);
        /* A process that job control has stopped must stay so until it gets SIGCONT. */
        if (event == PTRACE_EVENT_STOP && is_stop_signal(signal))
            ptrace(PTRACE_LISTEN, thread, 0, 0);
        else
            ptrace(PTRACE_CONT, thread, 0, event ? 0 : signal);
    }
}
