#include "system/stacks/sample.h"

#include "base/child.h"
#include "system/live_process.h"
#include "system/root.h"
#include "system/stacks/unwind.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_THREADS 256
#define STOP_SECONDS 0.5

const char *ptrace_refusal_text(int error)
{
    int scope = leading_number(read_text(&this_machine, "/proc/sys/kernel/yama/ptrace_scope"));
    return format(
        "ptrace was refused (%s): %s", strerror(error),
        scope ? format("kernel.yama.ptrace_scope is %d, or a debugger has the process", scope)
              : "a debugger has the process, it is another user's, or its container lacks "
                "SYS_PTRACE");
}

/* NULL if the thread did not stop. `error` gets ptrace's errno, if it was refused. */
static struct thread_stack *stop_and_unwind(struct unwinder *unwinder, pid_t thread, int *error)
{
    if (ptrace(PTRACE_SEIZE, thread, 0, 0) != 0) {
        *error = errno == ESRCH ? *error : errno;
        return NULL;
    }
    ptrace(PTRACE_INTERRUPT, thread, 0, 0);
    int status = 0;
    double deadline = monotonic_seconds() + STOP_SECONDS;
    while (waitpid(thread, &status, __WALL | WNOHANG) == 0 && monotonic_seconds() < deadline)
        usleep(100);
    if (!WIFSTOPPED(status)) /* the kernel lets it go when we exit */
        return NULL;
    struct thread_stack *stack = unwind_stopped(unwinder, thread, false);
    bool was_getting_signal = !(status >> 16);
    ptrace(PTRACE_DETACH, thread, 0, was_getting_signal ? WSTOPSIG(status) : 0);
    return stack;
}

/* A thread that waits inside the kernel's driver cannot be stopped, and would stop only later, with
 * nobody to continue it. */
static struct thread_stack *sample(struct unwinder *unwinder, long thread, int *error)
{
    struct thread_stack *stack =
        is_thread_uninterruptible(thread) ? NULL : stop_and_unwind(unwinder, (pid_t)thread, error);
    return stack ?: unwind_blocked(unwinder, thread);
}

struct thread_stack *sample_main_thread(long pid, bool may_stop)
{
    struct unwinder *unwinder = open_unwinder(pid);
    if (!unwinder)
        return NULL;
    struct thread_stack *stack =
        may_stop ? sample(unwinder, pid, &(int){0}) : unwind_blocked(unwinder, pid);
    close_unwinder(unwinder);
    return stack;
}

thread_stack_list sample_threads(long pid, const char **refusal)
{
    thread_stack_list stacks = {0};
    struct unwinder *unwinder = open_unwinder(pid);
    if (!unwinder) {
        if (errno == EACCES || errno == EPERM)
            *refusal = ptrace_refusal_text(errno);
        return stacks;
    }
    int error = 0;
    string_list threads = STRING_LIST(format("%ld", pid));
    EACH (name, list_directory(&this_machine, format("/proc/%ld/task", pid)))
        add_unique(&threads, name);
    for (size_t i = 0; i < threads.count && i < MOST_THREADS; i++) {
        struct thread_stack *stack = sample(unwinder, leading_number(threads.items[i]), &error);
        if (stack)
            PUSH(stacks, stack);
    }
    close_unwinder(unwinder);
    if (error)
        *refusal = ptrace_refusal_text(error);
    else if (threads.count > MOST_THREADS)
        *refusal = format("process %ld has %zu threads, and %d were read", pid, threads.count,
                          MOST_THREADS);
    return stacks;
}
