/* The monitor of the program's group is our child. That of our own group is its child and reports
 * through it, so that it can tell when an uncatchable SIGSTOP or SIGKILL hit our group. */
#include "launch/signal_monitor.h"

#include "system/live_process.h"
#include "system/root.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define POLL_MILLISECONDS 100
#define ANSWER_SECONDS 30

/* One byte each. A monitor answers CATCH_UP and DISMISS with a report of the signal 0. */
enum monitor_request { CATCH_UP, START_WAKING, STOP_WAKING, DISMISS };

/* A monitor process's own view. */
struct monitor_state {
    int socket, signals;
    unsigned recipients;
    pid_t program, parent;
    struct monitor child;
};

bool read_signal(int descriptor, unsigned recipients, struct received_signal *received)
{
    for (struct signalfd_siginfo got; read(descriptor, &got, sizeof got) == sizeof got;) {
        *received = (struct received_signal){(int)got.ssi_signo, got.ssi_code, (pid_t)got.ssi_pid,
                                             got.ssi_ptr, recipients};
        if (got.ssi_signo != SIGCHLD || got.ssi_code <= 0) /* else it is about a child of ours */
            return true;
    }
    return false;
}

int stop_signal_of(pid_t child)
{
    siginfo_t change = {0};
    if (child > 0)
        waitid(P_PID, (id_t)child, &change, WSTOPPED | WNOHANG | WNOWAIT);
    return change.si_pid ? change.si_status : 0;
}

static bool send_request(const struct monitor *monitor, enum monitor_request request)
{
    return send(monitor->socket, &(char){(char)request}, 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

/* Passes each report to `handle`, if there is one. With `awaits_answer`, it waits for the monitor's
 * answer to the last request. */
static void read_until(struct monitor *monitor, bool awaits_answer, signal_handler *handle,
                       void *context)
{
    double deadline = monotonic_seconds() + ANSWER_SECONDS;
    while (monitor->socket >= 0) {
        struct received_signal report;
        ssize_t size = recv(monitor->socket, &report, sizeof report, MSG_DONTWAIT);
        if (size == sizeof report && report.number) {
            if (handle)
                handle(context, report);
        } else if (size == 0 || (size < 0 && errno != EAGAIN)) {
            close(monitor->socket);
            monitor->socket = -1;
        } else if (size > 0 || !awaits_answer || monotonic_seconds() > deadline) {
            return;
        } else {
            if (stop_signal_of(monitor->pid))
                kill(monitor->pid, SIGCONT);
            poll(&(struct pollfd){monitor->socket, POLLIN, 0}, 1, POLL_MILLISECONDS);
        }
    }
}

void read_reports(struct monitor *monitor, bool waits, signal_handler *handle, void *context)
{
    read_until(monitor, waits && send_request(monitor, CATCH_UP), handle, context);
}

void wake_us_with_program(const struct monitor *monitor, bool is_on)
{
    send_request(monitor, is_on ? START_WAKING : STOP_WAKING);
    if (is_on && stop_signal_of(monitor->pid))
        kill(monitor->pid, SIGCONT);
}

void dismiss_monitor(struct monitor monitor)
{
    read_until(&monitor, send_request(&monitor, DISMISS), NULL, NULL);
    if (monitor.socket >= 0) /* it answered without exiting, so it stays for leftover processes */
        close(monitor.socket);
    else if (monitor.pid > 0)
        waitpid(monitor.pid, NULL, 0);
}

static void report(void *context, struct received_signal received)
{
    const struct monitor_state *state = context;
    if (received.sender != getpid()) /* a signal from this monitor only woke its child */
        send(state->socket, &received, sizeof received, MSG_NOSIGNAL);
}

static void report_all(struct monitor_state *state, bool waits)
{
    read_reports(&state->child, waits, report, state);
    for (struct received_signal own; read_signal(state->signals, state->recipients, &own);)
        report(state, own);
}

/* A monitor's main loop: reports each signal, and serves its parent's requests. Returns true when
 * it is dismissed, and false if its parent has died. */
static bool report_until_dismissed(struct monitor_state *state)
{
    for (bool is_waking = false;;) {
        struct pollfd sources[] = {{state->signals, POLLIN, 0},
                                   {state->socket, POLLIN, 0},
                                   {state->child.socket, POLLIN, 0}};
        poll(sources, COUNT(sources), is_waking ? POLL_MILLISECONDS : -1);
        if (stop_signal_of(state->child.pid)) { /* so our whole group was stopped */
            kill(state->child.pid, SIGCONT);
            killpg(state->program, SIGSTOP);
        }
        report_all(state, false);
        char request;
        ssize_t size;
        while ((size = recv(state->socket, &request, 1, MSG_DONTWAIT)) == 1) {
            if (request == DISMISS)
                return true;
            if (request == CATCH_UP) {
                report_all(state, true);
                report(state, (struct received_signal){0});
            } else {
                is_waking = request == START_WAKING;
            }
        }
        if (size == 0 || errno != EAGAIN)
            return false;
        if (is_waking && !is_process_stopped(state->program))
            kill(state->parent, SIGCONT);
    }
}

static void pass_to_leftovers(void *context, struct received_signal received)
{
    killpg(((const struct monitor_state *)context)->program, received.number);
}

/* Untraced, what the program leaves behind would be in the group that its caller knows, and a
 * supervisor's last kill of that group would reach it. */
static void stay_for_leftovers(struct monitor_state *state)
{
    setpgid(0, 0);
    for (long member = 0; (member = live_member_of_group(state->program, member));) {
        report(state, (struct received_signal){0});
        close(state->socket);
        state->socket = -1;
        if (state->child.socket >= 0)
            poll(&(struct pollfd){state->child.socket, POLLIN, 0}, 1, POLL_MILLISECONDS);
        read_reports(&state->child, false, pass_to_leftovers, state);
        if (state->child.socket < 0) {
            killpg(state->program, SIGKILL);
            break;
        }
    }
    kill(state->child.pid, SIGKILL);
    waitpid(state->child.pid, NULL, 0);
}

/* Returns 0 as the pid in the child, whose `socket` then leads to the parent. */
static struct monitor fork_with_socket(void)
{
    int socket[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, socket) != 0)
        return (struct monitor){-1, -1};
    pid_t pid = fork();
    close(pid ? socket[1] : socket[0]);
    return (struct monitor){pid, pid ? socket[0] : socket[1]};
}

static void start_listening(struct monitor_state *state)
{
    EACH (name, list_directory(&this_machine, "/proc/self/fd"))
        if (leading_number(name) != state->socket && leading_number(name) != state->child.socket)
            close(leading_number(name));
    sigset_t all;
    sigfillset(&all);
    state->signals = signalfd(-1, &all, SFD_NONBLOCK);
}

static _Noreturn void monitor_our_group(int socket)
{
    struct monitor_state state = {socket, .recipients = TO_OUR_GROUP, .child = {-1, -1}};
    start_listening(&state);
    report_until_dismissed(&state);
    _exit(0);
}

struct monitor start_monitor(pid_t program, bool has_own_group, const char *command)
{
    struct monitor_state state = {.program = program, .parent = getpid(), .child = {-1, -1}};
    state.recipients = TO_PROGRAM_GROUP | (has_own_group ? 0 : TO_OUR_GROUP);
    struct monitor monitor = fork_with_socket();
    if (monitor.pid != 0)
        return monitor;
    state.socket = monitor.socket;
    /* So that pkill finds it by the program's arguments, and not by our name. */
    memset(program_invocation_name, ' ', (size_t)(command - program_invocation_name));
    prctl(PR_SET_NAME, "signal-monitor");
    if (has_own_group) {
        if ((state.child = fork_with_socket()).pid == 0)
            monitor_our_group(state.child.socket);
        setpgid(0, program);
    }
    start_listening(&state);
    if (!report_until_dismissed(&state))
        kill(program, SIGKILL);
    if (state.child.pid > 0)
        stay_for_leftovers(&state);
    _exit(0);
}
