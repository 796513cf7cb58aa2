/* Untraced, the program would have our pid and our process group. Where we lead that group, it
 * gets one of its own to lead, and signals to either group are copied to the other.
 *
 * One signal may reach us and both monitors. Those copies are matched up in a queue, and who got
 * one shows who is still to get it. */
#include "launch/relay.h"

#include "base/child.h"
#include "launch/exit_status.h"
#include "launch/inherited.h"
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

struct relaying {
    struct relay relay;
    int signals;
    bool was_interrupted;
    size_t count;
    struct queued_signal queue[QUEUE_SIZE];
};

struct relay fork_program(const char *command)
{
    struct relay relay = {-1, .has_own_group = getpgrp() == getpid(), .terminal.descriptor = -1};
    int gate[2]; /* holds the program back until its group, terminal and monitors are ready */
    block_signals();
    if (pipe2(gate, O_CLOEXEC) != 0)
        return relay;
    relay.program = fork();
    if (relay.program == 0) {
        close(gate[1]);
        for (char byte; read(gate[0], &byte, 1) > 0;)
            continue;
        restore_inherited_signals();
        return relay;
    }
    if (relay.program > 0) {
        relay.has_own_group = relay.has_own_group && setpgid(relay.program, relay.program) == 0;
        relay.monitor = start_monitor(relay.program, relay.has_own_group, command);
        if (relay.has_own_group)
            relay.terminal = open_terminal(relay.program);
    }
    close(gate[0]);
    close(gate[1]);
    return relay;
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
           give_terminal(&relay->terminal, group) && killpg(group, SIGCONT) == 0;
}

/* Sends the signal to whoever would have got it without us in between, and has not. */
static void pass_on(struct relaying *state, struct received_signal signal)
{
    struct relay *relay = &state->relay;
    bool reached_us = signal.recipients & TO_US,
         reached_our_group = signal.recipients & TO_OUR_GROUP,
         reached_program_group = signal.recipients & TO_PROGRAM_GROUP;
    if (signal.number == SIGINT || signal.number == SIGTERM || signal.number == SIGHUP)
        state->was_interrupted = true;
    if (gets_terminal(relay, signal))
        return;
    if (signal.number == SIGCONT && reached_us) /* as by fg, which knows only our group */
        give_terminal(&relay->terminal, relay->terminal.owner);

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

static void pass_on_first(struct relaying *state)
{
    struct received_signal first = state->queue[0].signal;
    memmove(state->queue, state->queue + 1, --state->count * sizeof *state->queue);
    pass_on(state, first);
}

static void enqueue(void *context, struct received_signal signal)
{
    struct relaying *state = context;
    if (signal.sender == getpid() || signal.sender == state->relay.monitor.pid)
        return;
    for (size_t i = 0; i < state->count; i++) {
        struct received_signal *copy = &state->queue[i].signal;
        if (copy->number == signal.number && copy->sender == signal.sender &&
            copy->code == signal.code && !(copy->recipients & signal.recipients)) {
            copy->recipients |= signal.recipients;
            return;
        }
    }
    if (state->count == QUEUE_SIZE)
        pass_on_first(state);
    state->queue[state->count++] =
        (struct queued_signal){signal, .due = monotonic_seconds() + LATE_COPY_SECONDS};
}

static void enqueue_new(struct relaying *state, bool waits_for_monitor)
{
    read_reports(&state->relay.monitor, waits_for_monitor, enqueue, state);
    for (struct received_signal signal; read_signal(state->signals, TO_US, &signal);)
        enqueue(state, signal);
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
static void pass_on_due(struct relaying *state, bool takes_all)
{
    enqueue_new(state, false);
    size_t due = 0;
    while (due < state->count && (takes_all || state->queue[due].due <= monotonic_seconds()))
        due++;
    if (due)
        enqueue_new(state, true);
    while (due-- && state->count && (takes_all || !must_wait(&state->relay, state->queue)))
        pass_on_first(state);
}

static void pass_on_all(struct relaying *state)
{
    enqueue_new(state, true);
    pass_on_due(state, true);
}

/* With no shell to continue it, a group is not stopped by the terminal's signals. */
static bool has_job_control(void)
{
    return getppid() > 0 && getsid(getppid()) == getsid(0);
}

/* Whoever waits for us must see the program's stop, as a shell does after Ctrl-Z. */
static void stop_with_program(struct relaying *state)
{
    struct relay *relay = &state->relay;
    int number;
    pass_on_all(state);
    if (!is_child_stopped(relay->program, &number))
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
    pass_on_all(state);
}

static void wait_for_signal(const struct relaying *state)
{
    struct pollfd sources[] = {{state->signals, POLLIN, 0},
                               {state->relay.monitor.socket, POLLIN, 0}};
    double left = state->count ? state->queue[0].due - monotonic_seconds() : 0;
    struct timespec timeout = {.tv_nsec = left > 0 ? (long)(left * 1e9) : 0};
    ppoll(sources, COUNT(sources), state->count ? &timeout : NULL, NULL);
}

static bool has_program_ended(const struct relay *relay)
{
    siginfo_t change = {0};
    return waitid(P_PID, (id_t)relay->program, &change, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           change.si_pid;
}

struct ending relay_until_end(struct relay relay, bool *was_interrupted)
{
    sigset_t all;
    sigfillset(&all);
    struct relaying *state =
        NEW(struct relaying, relay, .signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC));
    /* Reading signals takes the SIGCHLD too, so the program is looked at last before each wait. */
    for (;;) {
        pass_on_due(state, false);
        if (is_child_stopped(relay.program, NULL))
            stop_with_program(state);
        if (has_program_ended(&relay))
            break;
        wait_for_signal(state);
    }
    pass_on_all(state); /* before its pid is free for another process */
    *was_interrupted |= state->was_interrupted;
    int status = 0;
    waitpid(relay.program, &status, 0);
    dismiss_monitor(state->relay.monitor);
    close_terminal(&state->relay.terminal);
    close(state->signals);
    struct ending ending = WIFSIGNALED(status) ? (struct ending){ENDING_SIGNAL, WTERMSIG(status)}
                                               : (struct ending){ENDING_EXIT, WEXITSTATUS(status)};
    protect_exit_status(ending);
    return ending;
}
