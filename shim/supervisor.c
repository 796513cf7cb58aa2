/* The shim's file is also a program, the supervisor, which a traced process execs at exit. It keeps
 * the pid alive while the cudatrace command reports in a child. Then it ends as the program did,
 * whatever became of the command. The kernel starts it with no loader and no libc, so nothing can
 * fail on the way, and it is not relocated. It starts with every signal blocked. */
#include "report_at_exit.h"
#include "syscalls.h"
#include "text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CANNOT_START 127
#define MOST_DESCRIPTORS 65536 /* where there is no /proc to ask */

_Noreturn void end_with(int outcome)
{
    if (outcome < 0) {
        const uint64_t default_action[4] = {(uint64_t)SIG_DFL};
        SYSCALL(SYS_rt_sigaction, -outcome, default_action, 0, sizeof(uint64_t));
        SYSCALL(SYS_tgkill, current_pid(), SYSCALL(SYS_gettid), -outcome);
        set_signal_mask(~SIGNAL_BIT(-outcome));
    }
    for (;;)
        SYSCALL(SYS_exit_group, outcome < 0 ? 128 - outcome : outcome);
}

static uint64_t descriptor_table_size(void)
{
    char status[1024];
    read_small_file("/proc/self/status", status, sizeof status);
    const char *label = "\nFDSize:\t", *size = text_find(status, label);
    if (!size)
        return MOST_DESCRIPTORS;
    size += text_length(label);
    return parse_number(&size, 10);
}

/* Closes the program's descriptors, so that readers see the end of its output, and its locks and
 * ports come free. close_range is newer than many seccomp filters, which would kill for it. */
static void release_descriptors(bool keeps_stderr)
{
    for (uint64_t number = descriptor_table_size(); number > STDERR_FILENO; number--)
        SYSCALL(SYS_close, number);
    for (int number = 0; number < STDERR_FILENO + !keeps_stderr; number++) {
        SYSCALL(SYS_close, number);
        SYSCALL(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);
    }
}

static long monotonic_seconds(void)
{
    struct timespec now = {0};
    SYSCALL(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    return now.tv_sec;
}

/* Returns false if the child failed or ran out of time, or if a signal tells this process to
 * end. */
static bool wait_for(long child)
{
    const uint64_t awaited = SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGTERM) |
                             SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGTSTP);
    long deadline = monotonic_seconds() + TRACE_REPORT_DEADLINE_SECONDS, signal = SIGCHLD;
    /* The program's own children may end too, and a stop and continue interrupts the wait. */
    while (signal == SIGCHLD || signal == -EINTR) {
        int status = 0;
        if (SYSCALL(SYS_wait4, child, &status, WNOHANG, 0) != 0)
            return status == 0;
        struct timespec left = {.tv_sec = deadline - monotonic_seconds()};
        signal = SYSCALL(SYS_rt_sigtimedwait, &awaited, 0, &left, sizeof awaited);
    }
    SYSCALL(SYS_kill, child, SIGKILL); /* not waited for: it may be stuck in a driver */
    return false;
}

/* `stack` is as the kernel left it: argc, the arguments, NULL, and the environment. */
_Noreturn void supervisor_main(const long *stack)
{
    const char *const *arguments = (const char *const *)(stack + 1);
    if (*stack != ARGUMENT_COUNT) {
        static const char usage[] = "This is a library to preload; see man libcudatrace.\n";
        write_to_stderr(usage, sizeof usage - 1);
        end_with(2);
    }
    const char *digits = arguments[OUTCOME], *notice = arguments[FAILURE_NOTICE];
    bool is_signal = *digits == '-';
    digits += is_signal;
    int number = (int)parse_number(&digits, 10);
    release_descriptors(*notice);
    const uint64_t all = ~0ULL;
    const struct timespec at_once = {0};
    while (SYSCALL(SYS_rt_sigtimedwait, &all, 0, &at_once, sizeof all) > 0)
        continue; /* these were for the program */

    long child = SYSCALL(SYS_clone, SIGCHLD);
    if (child == 0) {
        SYSCALL(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
        SYSCALL(SYS_prlimit64, 0, RLIMIT_CORE, &(struct rlimit){0}, 0);
        SYSCALL(SYS_execve, arguments[COMMAND_PATH], arguments + COMMAND_NAME,
                arguments + ARGUMENT_COUNT + 1);
        end_with(CANNOT_START);
    }
    if (child < 0 || !wait_for(child))
        write_to_stderr(notice, text_length(notice));
    end_with(is_signal ? -number : number);
}
