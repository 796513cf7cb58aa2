#include "launch/inherited.h"

#include "system/root.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct {
    bool is_known;
    sigset_t mask, ignored;
} at_start;

static void block_all_on_return(int number, siginfo_t *signal, void *context)
{
    (void)number, (void)signal;
    sigfillset(&((ucontext_t *)context)->uc_sigmask);
}

/* A preloaded library, such as compute-sanitizer's, may have started threads, which would take
 * signals from us. Only a thread itself can change its mask, so each is made to run a handler. */
static void block_in_other_threads(void)
{
    struct sigaction action = {.sa_sigaction = block_all_on_return,
                               .sa_flags = SA_SIGINFO | SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(SIGCHLD, &action, NULL); /* which also must not be ignored, or no status can be had */
    EACH (thread, list_directory(&this_machine, "/proc/self/task"))
        if (leading_number(thread) != getpid())
            syscall(SYS_tgkill, getpid(), leading_number(thread), SIGCHLD);
}

void block_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, at_start.is_known ? NULL : &at_start.mask);
    for (int number = 1; !at_start.is_known && number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&at_start.ignored, number);
    }
    at_start.is_known = true;
    block_in_other_threads();
}

bool was_ignored_at_start(int number)
{
    return sigismember(&at_start.ignored, number) == 1;
}

void restore_inherited_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, was_ignored_at_start(number) ? SIG_IGN : SIG_DFL);
    sigprocmask(SIG_SETMASK, &at_start.mask, NULL);
}

void release_descriptors(const char *output)
{
    const char *kept_file = equal(output, "-") ? "/proc/self/fd/1" : output;
    EACH (name, list_directory(&this_machine, "/proc/self/fd")) {
        int descriptor = leading_number(name);
        bool is_kept = descriptor == STDERR_FILENO ||
                       same_file(&this_machine, kept_file, path_join("/proc/self/fd", name));
        /* Whatever is close-on-exec is our own. */
        if (is_kept || fcntl(descriptor, F_GETFD) != 0)
            continue;
        close(descriptor);
        if (descriptor < STDERR_FILENO)
            open("/dev/null", O_RDWR);
    }
}
