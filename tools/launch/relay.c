/* Untraced, the program would have our pid and our process group. Where we lead that group, it
 * gets one of its own to lead, and signals to either group are copied to the other.
 *
 * One signal may reach us and both monitors. Those copies are matched up in a queue, and who got
 * one shows who is still to get it. */
#include "launch/relay.h"

#include "launch/exit_status.h"
#include "launch/inherited.h"
#include "launch/signal_monitor.h"
#include "system/live_process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* systemd and Slurm signal a job's processes one by one, so the other copies may come this late. */
#define LATE_COPY_SECONDS 0.02
#define RETRY_SECONDS 0.001
#define MOST_RETRIES 100
#define QUEUE_SIZE 1024

struct queued_signal {
    struct received_signal signal;
    double due;
    int retries;
};

struct relay {
    pid_t program;
    bool has_own_group; /* the program leads a process group, as it would have untraced */
    struct monitor monitor;
    int terminal; /* a descriptor; negative if there is no terminal, or only one group */
    pid_t terminal_owner;
    int signals; /* our signalfd */
    bool was_interrupted;
    size_t count;
    struct queued_signal queue[QUEUE_SIZE];
};

/* The two groups are one job to the shell, but only one can be the terminal's foreground group: the
 * program's, or the last to need it. False if the job is in the background; then the group gets the
 * terminal later. */
static bool give_terminal(struct relay *relay, pid_t group)
{
    pid_t foreground = tcgetpgrp(relay->terminal);
    relay->terminal_owner = group;
    return (foreground == getpgrp() || foreground == relay->program) &&
           tcsetpgrp(relay->terminal, group) == 0;
}

pid_t fork_program(const char *command, struct relay **result)
{
    struct relay *relay = *result =
        NEW(struct relay, .has_own_group = getpgrp() == getpid(), .terminal = -1);
    int gate[2]; /* holds the program back until its group, terminal and monitors are ready */
    block_signals();
    if (pipe2(gate, O_CLOEXEC) != 0)
        return -1;
    relay->program = fork();
    if (relay->program == 0) {
        close(gate[1]);
        for (char byte; read(gate[0], &byte, 1) > 0;)
            continue;
        restore_inherited_signals();
        return 0;
    }
    if (relay->program > 0) {
        relay->has_own_group = relay->has_own_group && setpgid(relay->program, relay->program) == 0;
        relay->monitor = start_monitor(relay->program, relay->has_own_group, command);
        if (relay->has_own_group) {
            relay->terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
            give_terminal(relay, relay->program);
        }
    }
    close(gate[0]);
    close(gate[1]);
    return relay->program;
}

static void send_to_process(pid_t receiver, struct received_signal signal)
{
    if (receiver > 0 && signal.code == SI_QUEUE)
        sigqueue(receiver, signal.number, (union sigval){.sival_ptr = (void *)signal.value});
    else if (receiver > 0)
        kill(receiver, signal.number);
}

/* If a group was stopped for using the terminal while the other group had it, gives it the
 * terminal, continues it, and returns true. */
static bool gets_terminal(struct relay *relay, struct received_signal signal)
{
    pid_t group = signal.recipients & TO_PROGRAM_GROUP ? relay->program : getpgrp();
    return (signal.number == SIGTTIN || signal.number == SIGTTOU) && signal.code == SI_KERNEL &&
           give_terminal(relay, group) && killpg(group, SIGCONT) == 0;
}

/* Sends the signal to whoever would have got it without us in between, and has not. */
static void pass_on(struct relay *relay, struct received_signal signal)
{
    bool reached_us = signal.recipients & TO_US,
         reached_our_group = signal.recipients & TO_OUR_GROUP,
         reached_program_group = signal.recipients & TO_PROGRAM_GROUP;
    if (signal.number == SIGINT || signal.number == SIGTERM || signal.number == SIGHUP)
        relay->was_interrupted = true;
    if (gets_terminal(relay, signal))
        return;
    if (signal.number == SIGCONT && reached_us) /* as by fg, which knows only our group */
        give_terminal(relay, relay->terminal_owner);

    if (!reached_us) {
        if (reached_program_group && !reached_our_group)
            killpg(getpgrp(), signal.number); /* for the rest of a pipeline */
    } else if (!reached_our_group && !reached_program_group) {
        send_to_process(signal.sender == relay->program ? getppid() : relay->program, signal);
    } else if (!reached_program_group) {
        killpg(relay->program, signal.number);
    } else if (!relay->has_own_group && getpgid(relay->program) != getpgrp()) {
        send_to_process(relay->program, signal); /* it has left the group */
    }
}

static void pass_on_first(struct relay *relay)
{
    struct received_signal first = relay->queue[0].signal;
    memmove(relay->queue, relay->queue + 1, --relay->count * sizeof *relay->queue);
    pass_on(relay, first);
}

static void enqueue(void *context, struct received_signal signal)
{
    struct relay *relay = context;
    if (signal.sender == getpid() || signal.sender == relay->monitor.pid)
        return;
    for (size_t i = 0; i < relay->count; i++) {
        struct received_signal *copy = &relay->queue[i].signal;
        if (copy->number == signal.number && copy->sender == signal.sender &&
            copy->code == signal.code && !(copy->recipients & signal.recipients)) {
            copy->recipients |= signal.recipients;
            return;
        }
    }
    if (relay->count == QUEUE_SIZE)
        pass_on_first(relay);
    relay->queue[relay->count++] =
        (struct queued_signal){signal, .due = monotonic_seconds() + LATE_COPY_SECONDS};
}

static void enqueue_new(struct relay *relay, bool waits_for_monitor)
{
    read_reports(&relay->monitor, waits_for_monitor, enqueue, relay);
    for (struct received_signal signal; read_signal(relay->signals, TO_US, &signal);)
        enqueue(relay, signal);
}

/* If we were delayed, two signals that were sent apart fall due together, and the kernel would
 * merge the second into the first while that is pending. So the second waits a little. */
static bool must_wait(const struct relay *relay, struct queued_signal *queued)
{
    if (queued->signal.recipients & TO_PROGRAM_GROUP || queued->signal.number >= SIGRTMIN ||
        queued->retries++ >= MOST_RETRIES ||
        !is_signal_pending(relay->program, queued->signal.number))
        return false;
    queued->due = monotonic_seconds() + RETRY_SECONDS;
    return true;
}

/* Only what was queued before the monitor caught up is sure to have all its copies. */
static void pass_on_due(struct relay *relay, bool takes_all)
{
    enqueue_new(relay, false);
    size_t due = 0;
    while (due < relay->count && (takes_all || relay->queue[due].due <= monotonic_seconds()))
        due++;
    if (due)
        enqueue_new(relay, true);
    while (due-- && relay->count && (takes_all || !must_wait(relay, relay->queue)))
        pass_on_first(relay);
}

static void pass_on_all(struct relay *relay)
{
    enqueue_new(relay, true);
    pass_on_due(relay, true);
}

/* With no shell to continue it, a group is not stopped by the terminal's signals. */
static bool has_job_control(void)
{
    return getppid() > 0 && getsid(getppid()) == getsid(0);
}

/* Whoever waits for us must see the program's stop, as a shell does after Ctrl-Z. */
static void stop_with_program(struct relay *relay)
{
    pass_on_all(relay);
    siginfo_t stop = {0};
    waitid(P_PID, (id_t)relay->program, &stop, WSTOPPED | WNOHANG); /* so each stop is seen once */
    int number = stop.si_pid ? stop.si_status : 0;
    if (!number)
        return;
    if (number != SIGSTOP && relay->has_own_group && !has_job_control()) {
        killpg(relay->program, SIGCONT);
        return;
    }
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    wake_us_with_program(&relay->monitor, true);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
    wake_us_with_program(&relay->monitor, false);
    pass_on_all(relay);
}

static void wait_for_signal(const struct relay *relay)
{
    struct pollfd sources[] = {{relay->signals, POLLIN, 0}, {relay->monitor.socket, POLLIN, 0}};
    double left = relay->count ? relay->queue[0].due - monotonic_seconds() : 0;
    struct timespec timeout = {.tv_nsec = left > 0 ? (long)(left * 1e9) : 0};
    ppoll(sources, COUNT(sources), relay->count ? &timeout : NULL, NULL);
}

static bool has_program_ended(const struct relay *relay)
{
    siginfo_t change = {0};
    return waitid(P_PID, (id_t)relay->program, &change, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           change.si_pid;
}

struct ending relay_until_end(struct relay *relay, bool *was_interrupted)
{
    sigset_t all;
    sigfillset(&all);
    relay->signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    /* Reading signals takes the SIGCHLD too, so the program is looked at last before each wait. */
    for (;;) {
        pass_on_due(relay, false);
        while (stop_signal_of(relay->program))
            stop_with_program(relay);
        if (has_program_ended(relay))
            break;
        wait_for_signal(relay);
    }
    pass_on_all(relay); /* before its pid is free for another process */
    *was_interrupted |= relay->was_interrupted;
    int status = 0;
    waitpid(relay->program, &status, 0);
    dismiss_monitor(relay->monitor);
    give_terminal(relay, getpgrp());
    close(relay->terminal);
    close(relay->signals);
    struct ending ending = WIFSIGNALED(status) ? (struct ending){ENDING_SIGNAL, WTERMSIG(status)}
                                               : (struct ending){ENDING_EXIT, WEXITSTATUS(status)};
    protect_exit_status(ending);
    return ending;
}
