/* Copies a traced process's contexts, stacks and wait into its group. */
#include "collect/trace_steps.h"

#include "system/waits.h"

#include <signal.h>
#include <unistd.h>

/* As a program does that catches SIGINT or SIGTERM, by the shell's convention. */
static bool exited_as_interrupted(struct ending ending)
{
    return ending.kind == ENDING_EXIT &&
           (ending.number == 128 + SIGINT || ending.number == 128 + SIGTERM);
}

/* Behind another hook on dlopen, the shim does not see a load return. */
static bool may_have_other_hook(const struct process_group *group,
                                const struct traced_process *process)
{
    return variable_of(group->variables, "LD_PRELOAD") ||
           ANY(object, process->objects,
               matches_any(library_stem(object->path), "lib?san libhwasan libclang_rt*"));
}

struct wait *wait_of_process(const struct trace *trace, const struct process_group *group,
                             const struct traced_process *process)
{
    bool is_running = group->ending.kind == ENDING_RUNNING;
    if (!is_running && !was_stopped(group) && !process->threads.count &&
        !exited_as_interrupted(group->ending))
        return NULL;
    const struct request *load =
        trace->gap || may_have_other_hook(group, process) ? NULL : unfinished_load(process);
    long load_time = load ? load->time : 0, begun = process->init_time ?: load_time,
         end = is_running ? now_microseconds() : trace->end_time;
    long seconds = begun > 0 && end > begun ? (end - begun) / 1000000 : 0;
    if (seconds < LEAST_WAIT_SECONDS || (process->wait && !is_stall(process->wait)))
        return process->wait;
    return process->init_time ? NEW(struct wait, WAIT_INIT, .seconds = seconds)
                              : NEW(struct wait, WAIT_LOAD, load->name, .seconds = seconds);
}

void add_member_activity(struct process_group *group, const struct traced_process *process)
{
    EACH (context, process->contexts)
        add_context(&group->contexts, context);
    PUSH_ALL(group->threads, process->threads);
}

void check_jit_cache(struct root *root, struct process_group *group)
{
    if (!loaded_library(group, PTX_COMPILER))
        return;
    const char *home = variable_of(group->variables, "HOME"),
               *cache = or_else(variable_of(group->variables, "CUDA_CACHE_PATH"),
                                home ? path_join(home, ".nv/ComputeCache") : NULL);
    if (!cache)
        return;
    const char *existing = cache = absolute_path(group->directory, cache);
    while (strlen(existing) > 1 && !path_exists(root, existing))
        existing = directory_of(existing);
    if (!is_directory(root, existing) || access(host_path(root, existing), W_OK) != 0)
        group->unwritable_jit_cache = cache;
}
