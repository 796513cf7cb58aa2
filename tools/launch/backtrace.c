#include "launch/backtrace.h"

#include "launch/helper.h"
#include "model/schema.h"
#include "system/stacks/sample.h"
#include "system/stacks/tracer.h"
#include "trace/writer.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* Under Yama, only an ancestor may attach, unless the process names another that may. That covers
 * the named one's descendants, and so our helper. */
void wait_for_tracer(int socket)
{
    prctl(PR_SET_PTRACER, getppid());
    send(socket, "", 1, MSG_NOSIGNAL);
    recv(socket, &(char){0}, 1, 0);
    prctl(PR_SET_PTRACER, 0);
}

static void record_stack(void *trace_path, int signal, struct thread_stack *stack)
{
    append_record(trace_path, "stack",
                  json_pack("{s:I, s:i, s:o}", "process", (json_int_t)stack->pid, "signal", signal,
                            "stack", thread_to_json(stack)));
}

pid_t start_tracer(pid_t program, int socket, const char *trace_path, const char **refusal)
{
    int answer[2], error = EAGAIN;
    pid_t helper = -1;
    if (recv(socket, &(char){0}, 1, 0) == 1 &&
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, answer) == 0) {
        if ((helper = fork_helper(answer[1])) == 0) {
            error = attach_to_tree(program);
            send(answer[1], &error, sizeof error, MSG_NOSIGNAL);
            if (!error)
                follow_tree(program, record_stack, (void *)trace_path);
            _exit(0);
        }
        close(answer[1]);
        /* A seccomp filter may kill the helper for its ptrace. */
        if (helper > 0 && recv(answer[0], &error, sizeof error, 0) != sizeof error)
            error = EPERM;
        close(answer[0]);
    }
    send(socket, "", 1, MSG_NOSIGNAL);
    *refusal = error ? ptrace_refusal_text(error) : NULL;
    return helper;
}
