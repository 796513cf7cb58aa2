/* A signal to the process group reaches the program by itself, and nothing in its siginfo says so.
 * The witness is an idle child in the group: what it got too is not passed on. */
#include "cli/relay.h"

#include "base/child.h"
#include "system/root.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define WITNESS_MEMORY_SECONDS 1.0
/* systemd and Slurm signal a job's processes one by one. */
#define STRAGGLER_MICROSECONDS 20000

struct sighting {
    int number;
    pid_t sender;
};

static struct {
    bool is_known;
    sigset_t mask, ignored;
} at_start;

static struct ending program_ending;
static void (*last_cleanup)(void);

/* The stop signals keep their default, so that job control stops us with the program. */
static sigset_t relayed_signals(void)
{
    sigset_t signals;
    sigfillset(&signals);
    sigdelset(&signals, SIGTSTP);
    sigdelset(&signals, SIGTTIN);
    sigdelset(&signals, SIGTTOU);
    return signals;
}

pid_t fork_program(void)
{
    sigset_t relayed = relayed_signals();
    sigprocmask(SIG_BLOCK, &relayed, at_start.is_known ? NULL : &at_start.mask);
    for (int number = 1; !at_start.is_known && number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&at_start.ignored, number);
    }
    at_start.is_known = true;
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, no status can be had */
    pid_t child = fork();
    for (int number = 1; child == 0 && number < NSIG; number++)
        signal(number, sigismember(&at_start.ignored, number) == 1 ? SIG_IGN : SIG_DFL);
    if (child == 0)
        sigprocmask(SIG_SETMASK, &at_start.mask, NULL);
    return child;
}

static void close_inherited(const char *kept_file, bool keeps_stderr)
{
    string_list names = list_directory(&this_machine, "/proc/self/fd");
    EACH (name, names) {
        int descriptor = leading_number(name);
        bool is_kept = (keeps_stderr && descriptor == STDERR_FILENO) ||
                       same_file(&this_machine, kept_file, path_join("/proc/self/fd", name));
        /* Whatever is close-on-exec is our own. */
        if (is_kept || fcntl(descriptor, F_GETFD) != 0)
            continue;
        close(descriptor);
        if (descriptor <= STDERR_FILENO)
            open("/dev/null", O_RDWR);
    }
}

void release_descriptors(const char *output)
{
    close_inherited(equal(output, "-") ? "/proc/self/fd/1" : output, true);
}

/* Answers whether it has had a signal. If we are killed, it kills the program. */
static _Noreturn void be_witness(int line, pid_t program, const char *command)
{
    /* So that pkill finds it by the program's arguments, and not by our name. */
    memset(program_invocation_name, ' ', (size_t)(command - program_invocation_name));
    prctl(PR_SET_NAME, "signal-witness");
    close_inherited(NULL, false);
    struct {
        pid_t sender;
        long count;
        double time;
    } seen[NSIG] = {0};
    sigset_t relayed = relayed_signals();
    struct pollfd sources[] = {{signalfd(-1, &relayed, SFD_NONBLOCK), POLLIN, 0},
                               {line, POLLIN, 0}};
    for (;;) {
        poll(sources, COUNT(sources), -1);
        double now = monotonic_seconds();
        for (struct signalfd_siginfo got; read(sources[0].fd, &got, sizeof got) > 0;) {
            __typeof__(*seen) *last = &seen[got.ssi_signo];
            bool is_repeat =
                last->sender == (pid_t)got.ssi_pid && now - last->time < WITNESS_MEMORY_SECONDS;
            *last = (__typeof__(*last)){(pid_t)got.ssi_pid, is_repeat ? last->count + 1 : 1, now};
        }
        struct sighting asked;
        if (!sources[1].revents)
            continue;
        if (read(line, &asked, sizeof asked) != sizeof asked)
            break;
        __typeof__(*seen) *last = &seen[asked.number];
        bool has_it = last->count && last->sender == asked.sender &&
                      now - last->time < WITNESS_MEMORY_SECONDS;
        last->count -= has_it;
        send(line, &has_it, sizeof has_it, MSG_NOSIGNAL);
    }
    kill(program, SIGKILL);
    _exit(0);
}

static bool witness_has(int line, const siginfo_t *signal)
{
    enum { PATIENCE_MILLISECONDS = 2000 };
    struct sighting asked = {signal->si_signo, signal->si_pid};
    bool has_it = false;
    while (recv(line, &has_it, sizeof has_it, MSG_DONTWAIT) > 0)
        continue; /* an answer that came too late */
    return send(line, &asked, sizeof asked, MSG_NOSIGNAL | MSG_DONTWAIT) > 0 &&
           poll(&(struct pollfd){line, POLLIN, 0}, 1, PATIENCE_MILLISECONDS) > 0 &&
           recv(line, &has_it, sizeof has_it, 0) > 0 && has_it;
}

static void relay(int line, pid_t program, const siginfo_t *signal)
{
    bool went_to_group = witness_has(line, signal);
    if (!went_to_group && signal->si_signo < SIGRTMIN) {
        usleep(STRAGGLER_MICROSECONDS);
        went_to_group = witness_has(line, signal);
    }
    if (went_to_group && getpgid(program) == getpgrp())
        return;
    pid_t receiver = signal->si_pid == program ? getppid() : program; /* it meant its parent */
    if (receiver <= 0)
        return;
    if (signal->si_code == SI_QUEUE)
        sigqueue(receiver, signal->si_signo, signal->si_value);
    else
        kill(receiver, signal->si_signo);
}

void before_ending(void (*cleanup)(void))
{
    last_cleanup = cleanup;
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
    _exit((int)program_ending.number + (program_ending.kind == ENDING_SIGNAL ? 128 : 0));
}

/* The program is over, so a signal, or a crash of ours, may cost the report and not the status. */
static void guard_ending(struct ending ending)
{
    static const int fatal[] = {SIGINT,  SIGTERM, SIGHUP, SIGQUIT, SIGXCPU,
                                SIGSEGV, SIGILL,  SIGFPE, SIGABRT};
    sigset_t blocked = relayed_signals();
    while (sigtimedwait(&blocked, NULL, &(struct timespec){0}) > 0)
        continue; /* these were for the program */
    program_ending = ending;
    sigdelset(&blocked, SIGBUS); /* which base/files.c handles */
    EACH_ROW (number, fatal) {
        if (sigismember(&at_start.ignored, *number) != 1)
            sigaction(*number, &(struct sigaction){.sa_handler = end_as_program}, NULL);
        sigdelset(&blocked, *number);
    }
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    fail_with_status((int)ending.number + (ending.kind == ENDING_SIGNAL ? 128 : 0));
}

struct ending relay_until_end(pid_t program, const char *command, bool *was_interrupted)
{
    int line[2] = {-1, -1}, status = 0;
    pid_t witness = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, line) == 0 ? fork() : -1;
    close(line[witness != 0]);
    if (witness == 0)
        be_witness(line[1], program, command);
    sigset_t relayed = relayed_signals();
    while (waitpid(program, &status, WNOHANG) == 0) {
        siginfo_t signal;
        if (sigwaitinfo(&relayed, &signal) < 0 ||
            (signal.si_signo == SIGCHLD && signal.si_code > 0))
            continue;
        *was_interrupted |=
            signal.si_signo == SIGINT || signal.si_signo == SIGTERM || signal.si_signo == SIGHUP;
        relay(line[0], program, &signal);
    }
    if (witness > 0 && kill(witness, SIGKILL) == 0)
        waitpid(witness, NULL, 0);
    close(line[0]);
    struct ending ending = WIFSIGNALED(status) ? (struct ending){ENDING_SIGNAL, WTERMSIG(status)}
                                               : (struct ending){ENDING_EXIT, WEXITSTATUS(status)};
    guard_ending(ending);
    return ending;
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
