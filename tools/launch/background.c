#include "launch/background.h"

#include "launch/inherited.h"
#include "system/live_process.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define GRACE_SECONDS 3 /* between SIGTERM and SIGKILL */

static int first_interruption;

static sigset_t interrupting_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t set;
    sigemptyset(&set);
    EACH_ROW (number, numbers)
        if (!was_ignored_at_start(*number))
            sigaddset(&set, *number);
    return set;
}

void hold_interruptions(void)
{
    sigset_t set = interrupting_signals();
    sigaddset(&set, SIGCHLD);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

static void take_signal(sigset_t set, double seconds)
{
    struct timespec time = {(time_t)seconds, (long)((seconds - (double)(long)seconds) * 1e9)};
    int number = sigtimedwait(&set, NULL, &time);
    if (number > 0 && number != SIGCHLD && !first_interruption)
        first_interruption = number;
}

int interruption(void)
{
    take_signal(interrupting_signals(), 0);
    return first_interruption;
}

/* Standard error must be a file, since the shim keeps nothing that goes to /dev/null. */
static void hide_output(FILE *output)
{
    FILE *const files[] = {output, tmpfile()};
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC), target = STDOUT_FILENO;
    if (isatty(STDIN_FILENO))
        dup2(nothing, STDIN_FILENO);
    EACH_ROW (file, files) {
        dup2(*file ? fileno(*file) : nothing, target++);
        if (*file)
            fclose(*file);
    }
}

pid_t fork_in_background(FILE *output)
{
    hold_interruptions();
    pid_t program = fork();
    if (program != 0)
        return program;
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); /* the first run has left its core */
    hide_output(output);
    restore_inherited_signals();
    return 0;
}

/* The program is left a zombie, so that no other process can get its pid or its group's. */
static bool wait_until_end(pid_t program, double seconds, bool heeds_interruption)
{
    double deadline = monotonic_seconds() + seconds;
    sigset_t set = interrupting_signals();
    sigaddset(&set, SIGCHLD);
    for (;;) {
        siginfo_t change = {0};
        if (waitid(P_PID, (id_t)program, &change, WEXITED | WNOHANG | WNOWAIT) != 0 ||
            change.si_pid)
            return true;
        double left = deadline - monotonic_seconds();
        if (left <= 0 || (heeds_interruption && first_interruption))
            return false;
        take_signal(set, left);
    }
}

/* A launcher's workers may have left its process group. Each is known by its pid and its start. */
static void stop_all(pid_t program)
{
    LIST(struct live_process) others = {0};
    EACH (pid, descendants_of(program))
        PUSH(others, NEW(struct live_process, *pid, .started = start_of_live_process(*pid)));
    static const int numbers[] = {SIGTERM, SIGKILL};
    EACH_ROW (number, numbers) {
        kill(program, *number);
        killpg(program, *number);
        EACH (other, others)
            if (other->started &&
                labs(start_of_live_process(other->pid) - other->started) < 1000000)
                kill((pid_t)other->pid, *number);
        wait_until_end(program, GRACE_SECONDS, false);
    }
}

struct ending wait_in_background(pid_t program, double seconds, bool *timed_out)
{
    if (!wait_until_end(program, seconds, true)) {
        *timed_out = !first_interruption;
        stop_all(program);
    }
    killpg(program, SIGKILL);
    int status = SIGKILL; /* it may be stuck inside a driver, and outlive even that */
    waitpid(program, &status, WNOHANG);
    return WIFSIGNALED(status) ? (struct ending){ENDING_SIGNAL, WTERMSIG(status)}
                               : (struct ending){ENDING_EXIT, WEXITSTATUS(status)};
}
