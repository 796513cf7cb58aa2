/* The reporter's parent is an intermediate process whose exit signal is 0, so the program gets no
 * SIGCHLD and its wait() finds no stranger. Both share our memory: no page table is copied. */
#include "reporter.h"

#include "live_log.h"
#include "objects.h"
#include "system.h"
#include "text.h"
#include "trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define STACK_SIZE (32UL << 10)
#define CANNOT_START 127

struct plan {
    _Alignas(16) char intermediate_stack[STACK_SIZE], reporter_stack[STACK_SIZE];
    char command[RUN_PATH_SIZE + 32], trace[RUN_PATH_SIZE], pid[24];
    const char *arguments[6];
    char *environment[1024];
};

static bool find_command(struct plan *plan)
{
    static const char places[][24] = {"cudatrace", "../bin/cudatrace", "../../bin/cudatrace"};
    const char *shim = objects_shim_path();
    for (size_t i = 0; *shim && i < sizeof places / sizeof *places; i++) {
        struct buffer command = BUFFER_OVER(plan->command);
        put_bytes(&command, shim, (size_t)(file_name_of(shim) - shim));
        put_text(&command, places[i]);
        struct stat status;
        if (stat_path(plan->command, &status, 0) && S_ISREG(status.st_mode))
            return true;
    }
    return false;
}

static int become_reporter(void *argument)
{
    struct plan *plan = argument;
    SYSCALL(SYS_execve, plan->command, plan->arguments, plan->environment);
    return CANNOT_START;
}

static int supervise_reporter(void *argument)
{
    struct plan *plan = argument;
    /* An ignored SIGCHLD is never sent. These dispositions are a copy of the program's. */
    const uint64_t default_action[4] = {(uint64_t)SIG_DFL, SA_NOCLDSTOP};
    SYSCALL(SYS_rt_sigaction, SIGCHLD, default_action, 0, sizeof(uint64_t));
    long reporter = raw_clone(CLONE_VM | CLONE_VFORK | SIGCHLD, plan->reporter_stack + STACK_SIZE,
                              become_reporter, plan);
    if (reporter < 0)
        return 1;
    uint64_t child_signal = SIGNAL_BIT(SIGCHLD);
    struct timespec deadline = {.tv_sec = TRACE_REPORT_DEADLINE_SECONDS};
    while (SYSCALL(SYS_rt_sigtimedwait, &child_signal, 0, &deadline, sizeof child_signal) == -EINTR)
        continue; /* the job was stopped and continued */
    int status = 0;
    if (SYSCALL(SYS_wait4, reporter, &status, WNOHANG, 0) != 0)
        return !WIFEXITED(status) || WEXITSTATUS(status) == CANNOT_START;
    SYSCALL(SYS_kill, reporter, SIGKILL); /* not waited for: it may be stuck in a driver */
    return 1;
}

/* Without the loader's variables, which may be what is broken. The trace has their values. */
static void copy_environment(struct plan *plan, char **variables)
{
    size_t count = 0, most = sizeof plan->environment / sizeof *plan->environment - 1;
    for (; variables && *variables && count < most; variables++)
        if (!trace_after_prefix(*variables, "LD_"))
            plan->environment[count++] = *variables;
}

static bool run_plan(struct plan *plan)
{
    /* No handler of the program's may run in the children. The command unblocks its own. */
    uint64_t all = ~0ULL, previous = 0;
    int status = 1;
    SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &all, &previous, sizeof all);
    long intermediate = raw_clone(CLONE_VM | CLONE_VFORK, plan->intermediate_stack + STACK_SIZE,
                                  supervise_reporter, plan);
    if (intermediate > 0)
        SYSCALL(SYS_wait4, intermediate, &status, __WCLONE, 0);
    SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &previous, 0, sizeof previous);
    return status == 0;
}

void start_reporter(enum report_target target)
{
    struct plan *plan = scratch_map(sizeof *plan);
    if (!plan || !trace_find_path(plan->trace)) {
        log_notice("no report, because no trace could be written", NULL);
    } else if (!find_command(plan)) {
        log_notice("the cudatrace command is not beside the shim; give it this trace: ",
                   plan->trace);
    } else {
        put_number(&BUFFER_OVER(plan->pid), (uint64_t)current_pid());
        plan->arguments[0] = "cudatrace";
        plan->arguments[1] = target == REPORT_TO_STDERR ? "--report-at-exit" : "--collect-at-exit";
        plan->arguments[2] = plan->trace;
        plan->arguments[3] = plan->pid;
        struct startup_environment environment = startup_environment_read();
        copy_environment(plan, environment.variables);
        if (!run_plan(plan))
            log_notice("the report did not finish; run cudatrace report on ", plan->trace);
        startup_environment_free(environment);
    }
    scratch_unmap(plan, sizeof *plan);
}
