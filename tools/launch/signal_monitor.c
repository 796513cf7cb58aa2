/* The witness of the program's group is our child. That of our own group is its child and reports
 * through it, so that it can tell when a SIGSTOP or SIGKILL, which no process catches, hit our
 * group. */
#include "launch/signal_monitor.h"

#include "base/child.h"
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
#define PATIENCE_SECONDS 30

/* Each is one byte. CATCH_UP and DISMISS are answered by a report of the signal 0. */
enum order { CATCH_UP, START_WAKING, STOP_WAKING, DISMISS };

struct watch {
    int socket, signals;
    unsigned recipients;
    pid_t program, parent;
    struct witness child;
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

bool is_child_stopped(pid_t child, int *signal)
{
    siginfo_t change = {0};
    if (child > 0)
        waitid(P_PID, (id_t)child, &change, WSTOPPED | WNOHANG | WNOWAIT);
    if (signal)
        *signal = change.si_status;
    return change.si_pid;
}

static bool give_order(const struct witness *witness, enum order order)
{
    return send(witness->socket, &(char){(char)order}, 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

static void read_until(struct witness *witness, bool awaits_answer, signal_handler *handle,
                       void *context)
{
    double deadline = monotonic_seconds() + PATIENCE_SECONDS;
    while (witness->socket >= 0) {
        struct received_signal report;
        ssize_t size = recv(witness->socket, &report, sizeof report, MSG_DONTWAIT);
        if (size == sizeof report && report.number) {
            handle(context, report);
        } else if (size == 0 || (size < 0 && errno != EAGAIN)) {
            close(witness->socket);
            witness->socket = -1;
        } else if (size > 0 || !awaits_answer || monotonic_seconds() > deadline) {
            return;
        } else {
            if (is_child_stopped(witness->pid, NULL))
                kill(witness->pid, SIGCONT);
            poll(&(struct pollfd){witness->socket, POLLIN, 0}, 1, POLL_MILLISECONDS);
        }
    }
}

void read_reports(struct witness *witness, bool waits, signal_handler *handle, void *context)
{
    read_until(witness, waits && give_order(witness, CATCH_UP), handle, context);
}

void wake_us_with_program(const struct witness *witness, bool is_on)
{
    give_order(witness, is_on ? START_WAKING : STOP_WAKING);
    if (is_on && is_child_stopped(witness->pid, NULL))
        kill(witness->pid, SIGCONT);
}

static void ignore_report(void *context, struct received_signal report)
{
    (void)context, (void)report;
}

void dismiss_witness(struct witness witness)
{
    read_until(&witness, give_order(&witness, DISMISS), ignore_report, NULL);
    if (witness.socket >= 0) /* it has answered, so it stays */
        close(witness.socket);
    else if (witness.pid > 0)
        waitpid(witness.pid, NULL, 0);
}

static void report(void *context, struct received_signal received)
{
    const struct watch *watch = context;
    if (received.sender != getpid()) /* which woke its child */
        send(watch->socket, &received, sizeof received, MSG_NOSIGNAL);
}

static void report_all(struct watch *watch, bool waits)
{
    read_reports(&watch->child, waits, report, watch);
    for (struct received_signal own; read_signal(watch->signals, watch->recipients, &own);)
        report(watch, own);
}

static void wait_for_news(const struct watch *watch, bool has_timeout)
{
    struct pollfd sources[] = {
        {watch->signals, POLLIN, 0}, {watch->socket, POLLIN, 0}, {watch->child.socket, POLLIN, 0}};
    poll(sources, COUNT(sources), has_timeout ? POLL_MILLISECONDS : -1);
}

/* Returns true when it is dismissed, and false if its parent has died. */
static bool keep_watch(struct watch *watch)
{
    for (bool is_waking = false;;) {
        wait_for_news(watch, is_waking);
        if (is_child_stopped(watch->child.pid, NULL)) { /* so our whole group was stopped */
            kill(watch->child.pid, SIGCONT);
            killpg(watch->program, SIGSTOP);
        }
        report_all(watch, false);
        char order;
        ssize_t size;
        while ((size = recv(watch->socket, &order, 1, MSG_DONTWAIT)) == 1) {
            if (order == DISMISS)
                return true;
            is_waking = order == CATCH_UP ? is_waking : order == START_WAKING;
            if (order == CATCH_UP) {
                report_all(watch, true);
                report(watch, (struct received_signal){0});
            }
        }
        if (size == 0 || errno != EAGAIN)
            return false;
        if (is_waking && !is_process_stopped(watch->program))
            kill(watch->parent, SIGCONT);
    }
}

static void pass_to_leftovers(void *context, struct received_signal received)
{
    killpg(((const struct watch *)context)->program, received.number);
}

/* Untraced, what the program leaves behind would be in the group that its caller knows, and a
 * supervisor's last kill of that group would reach it. */
static void stay_for_leftovers(struct watch *watch)
{
    setpgid(0, 0);
    for (long member = 0; (member = live_member_of_group(watch->program, member));) {
        report(watch, (struct received_signal){0});
        close(watch->socket);
        watch->socket = -1;
        if (watch->child.socket >= 0)
            poll(&(struct pollfd){watch->child.socket, POLLIN, 0}, 1, POLL_MILLISECONDS);
        read_reports(&watch->child, false, pass_to_leftovers, watch);
        if (watch->child.socket < 0) {
            killpg(watch->program, SIGKILL);
            break;
        }
    }
    kill(watch->child.pid, SIGKILL);
    waitpid(watch->child.pid, NULL, 0);
}

/* Returns 0 as the pid in the child, whose `socket` then leads to the parent. */
static struct witness fork_with_socket(void)
{
    int socket[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, socket) != 0)
        return (struct witness){-1, -1};
    pid_t pid = fork();
    close(socket[pid != 0]);
    return (struct witness){pid, socket[pid == 0]};
}

static void start_listening(struct watch *watch)
{
    string_list names = list_directory(&this_machine, "/proc/self/fd");
    EACH (name, names)
        if (leading_number(name) != watch->socket && leading_number(name) != watch->child.socket)
            close(leading_number(name));
    sigset_t all;
    sigfillset(&all);
    watch->signals = signalfd(-1, &all, SFD_NONBLOCK);
}

static _Noreturn void witness_our_group(int socket)
{
    struct watch watch = {socket, .recipients = TO_OUR_GROUP, .child = {-1, -1}};
    start_listening(&watch);
    keep_watch(&watch);
    _exit(0);
}

struct witness start_witness(pid_t program, bool has_own_group, const char *command)
{
    struct watch watch = {.recipients = TO_PROGRAM_GROUP | (has_own_group ? 0 : TO_OUR_GROUP),
                          program,
                          getpid(),
                          .child = {-1, -1}};
    struct witness witness = fork_with_socket();
    if (witness.pid != 0)
        return witness;
    watch.socket = witness.socket;
    /* So that pkill finds it by the program's arguments, and not by our name. */
    memset(program_invocation_name, ' ', (size_t)(command - program_invocation_name));
    prctl(PR_SET_NAME, "signal-witness");
    if (has_own_group) {
        if ((watch.child = fork_with_socket()).pid == 0)
            witness_our_group(watch.child.socket);
        setpgid(0, program);
    }
    start_listening(&watch);
    if (!keep_watch(&watch))
        kill(program, SIGKILL);
    if (watch.child.pid > 0)
        stay_for_leftovers(&watch);
    _exit(0);
}
