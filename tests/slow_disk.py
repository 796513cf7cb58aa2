"""Makes each open of a trace take 20 ms, as on a busy network file system."""

from workshop import SHIM

# The shim makes its own system calls, so no preload could delay them. seccomp hands each openat to
# this parent, which prints how many it delayed.
SOURCE = r"""
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>
static int listen_to_opens(void) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_openat, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_USER_NOTIF), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                   &(struct sock_fprog){4, filter});
}
static int is_of_trace(struct seccomp_notif *call) {
    char path[4096] = "";
    struct iovec here = {path, sizeof path - 1}, there = {(void *)call->data.args[1], here.iov_len};
    process_vm_readv(call->pid, &here, 1, &there, 1, 0);
    return strlen(path) > 6 && !strcmp(path + strlen(path) - 6, ".jsonl");
}
int main(int count, char **arguments) {
    int listener = listen_to_opens(), delayed = 0, status;
    if (listener < 0) return perror("seccomp"), 1;
    pid_t child = fork();
    if (!child) execvp(arguments[1], arguments + 1), _exit(127);
    struct pollfd events[] = {{listener, POLLIN}, {syscall(SYS_pidfd_open, child, 0), POLLIN}};
    while (poll(events, 2, -1) > 0 && !events[1].revents) {
        struct seccomp_notif call = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call)) continue;
        if (is_of_trace(&call)) delayed++, usleep(20000);
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
              &(struct seccomp_notif_resp){call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE});
    }
    waitpid(child, &status, 0);
    printf("%d\n", delayed);
    fflush(stdout);
    _exit(status != 0);
}
"""


def slow_disk(shop):
    """A command prefix, which also preloads the shim. Its output ends with the count of slow opens."""
    return [shop.program("slow-disk", SOURCE), "env", f"LD_PRELOAD={SHIM}"]
