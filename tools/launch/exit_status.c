#include "launch/exit_status.h"

#include "launch/inherited.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

static struct ending program_ending;
static void (*last_cleanup)(void);

void before_ending(void (*cleanup)(void))
{
    last_cleanup = cleanup;
}

static int shell_status(struct ending ending)
{
    return (int)ending.number + (ending.kind == ENDING_SIGNAL ? 128 : 0);
}

static void end_as_program(int number)
{
    (void)number;
    if (last_cleanup)
        last_cleanup();
    if (program_ending.kind == ENDING_SIGNAL) {
        int fatal = (int)program_ending.number;
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, fatal);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); /* ours must not overwrite the program's */
        signal(fatal, SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &only, NULL);
        raise(fatal);
    }
    _exit(shell_status(program_ending));
}

void protect_exit_status(struct ending ending)
{
    static const int fatal[] = {SIGINT,  SIGTERM, SIGHUP, SIGQUIT, SIGXCPU,
                                SIGSEGV, SIGILL,  SIGFPE, SIGABRT};
    /* Job control may stop the report, and base/files.c handles SIGBUS. */
    static const int unblocked[] = {SIGTSTP, SIGTTIN, SIGBUS};
    sigset_t blocked;
    sigfillset(&blocked);
    while (sigtimedwait(&blocked, NULL, &(struct timespec){0}) > 0)
        continue; /* these were for the program */
    program_ending = ending;
    EACH_ROW (number, unblocked)
        sigdelset(&blocked, *number);
    EACH_ROW (number, fatal) {
        if (!was_ignored_at_start(*number))
            sigaction(*number, &(struct sigaction){.sa_handler = end_as_program}, NULL);
        sigdelset(&blocked, *number);
    }
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    set_failure_status(shell_status(ending));
}

int pass_on_ending(struct ending ending)
{
    program_ending = ending;
    if (ending.kind == ENDING_SIGNAL) {
        fflush(NULL);
        end_as_program(0);
    }
    return (int)ending.number;
}
