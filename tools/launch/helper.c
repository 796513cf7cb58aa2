#include "launch/helper.h"

#include "system/root.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t fork_helper(int kept)
{
    pid_t parent = getpid(), helper = fork();
    if (helper != 0)
        return helper;
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGBUS); /* base/files.c handles it */
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "run-helper");
    if (getppid() != parent)
        _exit(0);
    setsid();
    EACH (name, list_directory(&this_machine, "/proc/self/fd"))
        if (leading_number(name) != STDERR_FILENO && leading_number(name) != kept)
            close(leading_number(name));
    for (int standard = 0; standard <= STDERR_FILENO; standard++)
        if (fcntl(standard, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    return 0;
}

void end_helper(pid_t helper)
{
    if (helper <= 0)
        return;
    kill(helper, SIGKILL);
    killpg(helper, SIGKILL);
    waitpid(helper, NULL, 0);
}
