/* Finds what running processes are waiting for, where that is CUDA's or a build's business. */
#pragma once

#include "system/live_process.h"

#define LEAST_WAIT_SECONDS 1 /* anything shorter is no wait */

struct observed_process {
    const struct live_process *process;
    struct wait *wait;
    thread_stack_list threads; /* only with `may_stop` */
};
typedef LIST(struct observed_process) observed_list;

/* Observes those of the processes that use CUDA or a framework, and the first. With `may_stop`,
 * ptrace stops each thread for a moment. `limits` gets what could not be seen. */
observed_list observe_processes(pid_list pids, bool may_stop, string_list *limits);
