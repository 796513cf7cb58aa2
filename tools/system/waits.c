#include "system/waits.h"

#include "knowledge/frameworks.h"
#include "knowledge/libraries.h"
#include "system/build_lock.h"
#include "system/root.h"
#include "system/stacks/sample.h"

#include <time.h>
#include <unistd.h>

#define MOST_OBSERVED 64
#define LATER_SAMPLES 4
#define DEEPEST_BUILD 16 /* processes between a program and its compiler */

static bool is_build_tool(long pid)
{
    const char *name = name_of_thread(pid);
    return name && tool_kind_of(name);
}

/* Gives the compiler to the nearest observed process above it. A later compiler replaces an earlier
 * one, so that ninja gives way to nvcc, and that to ptxas. */
static void add_compiler(observed_list observed, long compiler)
{
    long pid = compiler;
    for (int depth = 0; depth < DEEPEST_BUILD && (pid = parent_of_live_process(pid)) > 0; depth++) {
        struct observed_process *parent = FIND(each, observed, each->process->pid == pid);
        if (!parent)
            continue;
        parent->wait =
            NEW(struct wait, WAIT_COMPILER, name_of_thread(compiler), .other_pid = compiler,
                .seconds = time(NULL) - start_of_live_process(compiler) / 1000000);
        return;
    }
}

static struct wait *wait_in_stack(const struct thread_stack *stack)
{
    return stack ? wait_in_frames(stack->frames) : NULL;
}

/* Keeps only the waits that every sample shows. A thread that polls may be between two sleeps, and
 * then gives no stack. */
static void confirm(observed_list waiting, bool may_stop)
{
    for (int round = 0; round < LATER_SAMPLES && ANY(each, waiting, each->wait); round++) {
        usleep(LEAST_WAIT_SECONDS * 1000000 / LATER_SAMPLES);
        EACH (each, FILTER(candidate, waiting, candidate->wait)) {
            long pid = each->process->pid;
            const struct wait *now = wait_in_stack(sample_main_thread(pid, may_stop)
                                                       ?: sample_main_thread(pid, may_stop));
            if (now && now->kind == each->wait->kind && equal(now->subject, each->wait->subject))
                each->wait->seconds = LEAST_WAIT_SECONDS;
            else
                each->wait = NULL;
        }
    }
}

static bool uses_cuda_or_framework(const struct live_process *process)
{
    return ANY(file, process->files,
               is_cuda_library(file->path) || framework_owning_path(file->path));
}

observed_list observe_processes(pid_list pids, bool may_stop, string_list *limits)
{
    observed_list observed = {0}, by_stack = {0};
    EACH (pid, pids) {
        const char *error;
        const struct live_process *process = read_live_process(*pid, &error);
        if (!process ||
            (pid != FIRST(pids) && (is_build_tool(*pid) || !uses_cuda_or_framework(process))))
            continue;
        if (observed.count == MOST_OBSERVED) {
            add_unique(limits,
                       format("what they wait for was looked at in only %d of the processes",
                              MOST_OBSERVED));
            break;
        }
        PUSH(observed, NEW(struct observed_process, .process = process));
    }
    EACH (pid, pids)
        if (is_build_tool(*pid))
            add_compiler(observed, *pid);
    EACH (each, observed) {
        const char *refusal = NULL;
        long pid = each->process->pid;
        if (may_stop)
            each->threads = sample_threads(pid, &refusal);
        if (refusal)
            add_unique(limits, format("some stacks: %s", refusal));
        if (!each->wait && (each->wait = wait_in_stack(sample_main_thread(pid, may_stop))))
            PUSH(by_stack, each);
    }
    confirm(by_stack, may_stop);
    EACH (each, observed)
        if (!each->wait)
            each->wait = wait_for_build_lock(each->process);
    return observed;
}
