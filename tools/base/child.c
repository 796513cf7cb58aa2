#include "base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MOST_BYTES_CAPTURED (1UL << 20)

double monotonic_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

long now_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

const char *own_executable(void)
{
    char path[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", path, sizeof path);
    return length > 0 ? copy_text(path, (size_t)length) : "cudatrace";
}

string_list environment_without(const char *patterns)
{
    string_list kept = {0};
    for (char **variable = environ; *variable; variable++)
        if (!matches_any(until(*variable, "="), patterns))
            PUSH(kept, *variable);
    return kept;
}

char **null_terminated(string_list list)
{
    char **array = arena_allocate((list.count + 1) * sizeof *array);
    return list.count ? memcpy(array, list.items, list.count * sizeof *array) : array;
}

static void redirect_descriptors(int output, int messages)
{
    output = fcntl(output, F_DUPFD_CLOEXEC, 10);
    messages = fcntl(messages, F_DUPFD_CLOEXEC, 10);
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    dup2(messages, CHILD_MESSAGE_DESCRIPTOR);
}

static bool enter_root_and_account(const struct run_as *run_as)
{
    return (!run_as->root || (chroot(run_as->root) == 0 && chdir("/") == 0)) &&
           setgroups(run_as->group_count, run_as->groups) == 0 && setgid(run_as->groups[0]) == 0 &&
           setuid(run_as->user) == 0;
}

static _Noreturn void exec_child(char **arguments, char **environment, const char *directory,
                                 const struct run_as *run_as)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); /* a crash here is a result, not a bug */
    /* The program is opened first, because its path does not exist in the other root. */
    int program = run_as ? open(arguments[0], O_PATH | O_CLOEXEC) : -1;
    if (run_as && !enter_root_and_account(run_as)) {
        perror("cannot enter the process's root and account");
        _exit(127);
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (directory && chdir(directory) != 0)
        errno = 0; /* the directory is gone; only relative search entries would notice */
    if (run_as)
        syscall(SYS_execveat, program, "", arguments, environment, AT_EMPTY_PATH);
    else
        execve(arguments[0], arguments, environment);
    _exit(127);
}

/* Reads the output pipe, [0], and the message pipe, [1], to their ends. Each message restarts the
 * timeout. Returns false if the time ran out. */
static bool read_pipes(struct pollfd pipes[2], struct builder captured[2], double quiet_seconds)
{
    double deadline = monotonic_seconds() + quiet_seconds;
    while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
        double left = deadline - monotonic_seconds();
        if (left <= 0 || poll(pipes, 2, (int)(left * 1000) + 1) == 0)
            return false;
        for (size_t i = 0; i < 2; i++) {
            char chunk[4096];
            if (pipes[i].fd < 0 || !pipes[i].revents)
                continue;
            ssize_t got = read(pipes[i].fd, chunk, sizeof chunk);
            if (got == 0)
                pipes[i].fd = -1;
            if (got <= 0 || captured[i].length >= MOST_BYTES_CAPTURED)
                continue;
            append_bytes(&captured[i], chunk, (size_t)got);
            if (i == 1)
                deadline = monotonic_seconds() + quiet_seconds;
            /* Waking us for each small write would slow the child, so sleep 1 ms or until EOF. */
            if (i == 0 && got < (ssize_t)sizeof chunk)
                poll(&(struct pollfd){.fd = pipes[i].fd}, 1, 1);
        }
    }
    return true;
}

/* A process stuck inside a driver may outlive even SIGKILL, so no wait is unbounded. */
static bool reap(pid_t child, int *status)
{
    double deadline = monotonic_seconds() + 2;
    for (long pause = 20000; waitpid(child, status, WNOHANG) == 0; pause += pause / 4) {
        if (monotonic_seconds() > deadline)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = pause}, NULL);
    }
    return true;
}

struct child start_child(string_list arguments, string_list environment, const char *directory,
                         const struct run_as *run_as)
{
    int output[2], messages[2];
    if (pipe2(output, O_CLOEXEC) != 0 || pipe2(messages, O_CLOEXEC) != 0)
        return (struct child){-1, -1, -1};
    char **argument_array = null_terminated(arguments), **variables = null_terminated(environment);
    pid_t child = fork();
    if (child == 0) {
        redirect_descriptors(output[1], messages[1]);
        exec_child(argument_array, variables, directory, run_as);
    }
    close(output[1]);
    close(messages[1]);
    return (struct child){child, output[0], messages[0]};
}

struct child_result finish_child(struct child child, double quiet_seconds)
{
    struct child_result result = {.output = "", .messages = "", .status = W_EXITCODE(127, 0)};
    if (child.pid > 0) {
        struct pollfd pipes[2] = {{child.output, POLLIN, 0}, {child.messages, POLLIN, 0}};
        struct builder captured[2] = {0};
        result.timed_out = !read_pipes(pipes, captured, quiet_seconds);
        if (result.timed_out || !reap(child.pid, &result.status)) {
            kill(child.pid, SIGKILL);
            reap(child.pid, &result.status);
        }
        result.output = built(&captured[0]);
        result.messages = built(&captured[1]);
    }
    close(child.output);
    close(child.messages);
    return result;
}

struct child_result run_child(string_list arguments, string_list environment, const char *directory,
                              double quiet_seconds)
{
    return finish_child(start_child(arguments, environment, directory, NULL), quiet_seconds);
}
