#include "trace/processes.h"

#include "knowledge/frameworks.h"
#include "system/live_process.h"

#include <dlfcn.h>

bool has_something_to_report(const struct traced_process *process)
{
    EACH (event, process->events) {
        const struct request *request = &event->request;
        /* A file that is there and does not load may be a backend, even in a run that went well. */
        bool was_there =
            request->error ? !starts_with(request->error, format("%s: cannot open", request->name))
                           : contains(request->name, "/");
        if (request->kind == REQUEST_DLOPEN &&
            ((request->outcome == OUTCOME_FAILED && (!ended_well(process->ending) || was_there)) ||
             framework_owning_path(request->name)))
            return true;
    }
    return process->has_cuda_event;
}

bool descends_from(struct trace *trace, const struct traced_process *process, long root_pid)
{
    if (!trace->parents.count)
        EACH (other, trace->processes)
            if (other->parent && other->parent != other->pid)
                map_put(&trace->parents, format("%ld", other->pid), &other->parent);
    const long *pid = &process->pid;
    for (size_t steps = 0; pid && *pid != root_pid && steps <= trace->processes.count; steps++)
        pid = map_get(&trace->parents, format("%ld", *pid));
    return pid && *pid == root_pid;
}

bool is_running(const struct traced_process *process)
{
    enum { CLOCK_SLACK_MICROSECONDS = 5000000 };
    long started = has_ended(process->ending) ? 0 : start_of_live_process(process->pid);
    return started && (!process->time || started <= process->time + CLOCK_SLACK_MICROSECONDS);
}

/* The shim records the outcome of a load by path at once, unless the caller may matter to it. */
const struct request *unfinished_load(const struct traced_process *process)
{
    const struct request *unfinished = NULL;
    EACH (event, process->events) {
        const struct request *request = &event->request;
        if (request->is_in_other_namespace)
            return NULL;
        if (request->kind == REQUEST_DLOPEN && !request->outcome && !request->is_in_streak &&
            !request->is_inherited && !(request->dlopen_flags & RTLD_NOLOAD) &&
            strchr(request->name, '/') && !strchr(request->name, '$'))
            unfinished = request;
    }
    return unfinished;
}
