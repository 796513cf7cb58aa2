#include "collect/live_waits.h"

#include "collect/replay.h"
#include "system/waits.h"
#include "trace/jobs.h"
#include "trace/reader.h"
#include "trace/store.h"
#include "trace/writer.h"

#include <unistd.h>

#define LEAST_WAIT_MICROSECONDS (LEAST_WAIT_SECONDS * 1000000L)

typedef LIST(struct traced_process) process_list;

static process_list running_processes(const struct trace *trace)
{
    process_list running = {0};
    EACH (process, trace->processes)
        if (process->ending.kind == ENDING_UNKNOWN && is_running(process))
            PUSH(running, process);
    return running;
}

/* A load or cuInit that has only just begun gets the time to return. */
static void wait_for_recent_calls(process_list running)
{
    long latest = 0;
    EACH (process, running) {
        const struct request *load = unfinished_load(process);
        long begun = load ? load->time : process->init_time;
        latest = begun > latest ? begun : latest;
    }
    long age = now_microseconds() - latest;
    if (age >= 0 && age < LEAST_WAIT_MICROSECONDS)
        usleep((unsigned)(LEAST_WAIT_MICROSECONDS - age));
}

/* NCCL looks for its plug-ins as it begins to set up a communicator. */
static bool has_begun_nccl(const struct traced_process *process)
{
    return ANY(event, process->events,
               event->request.kind == REQUEST_DLOPEN &&
                   equal(library_stem(object_at(process, event->caller)), "libnccl"));
}

/* NCCL spins while it waits, and only ptrace gives the stack of a thread that runs. But a rank that
 * has begun the set-up cannot finish it before all the others have begun. */
static struct wait *wait_for_absent_rank(const struct trace *trace,
                                         const struct traced_process *process)
{
    if (rank_of(process->variables) < 0 || !process->last_open || !has_begun_nccl(process))
        return NULL;
    long seconds = (now_microseconds() - process->last_open->time) / 1000000;
    struct map begun = {0};
    EACH (other, trace->processes)
        if (has_begun_nccl(other))
            map_add(&begun, format("%ld", rank_of(other->variables)));
    const struct traced_process *absent =
        FIND(other, trace->processes,
             rank_of(other->variables) >= 0 && other->has_cuda_event &&
                 !map_get(&begun, format("%ld", rank_of(other->variables))));
    if (!absent || !process->last_open->time || seconds < LEAST_WAIT_SECONDS)
        return NULL;
    return NEW(struct wait, WAIT_RANKS, .absent_rank = rank_of(absent->variables),
               .seconds = seconds, .is_inferred = true);
}

static struct wait *wait_of_busy_process(const struct trace *trace,
                                         const struct traced_process *process)
{
    if (process->last_open && equal(library_stem(process->last_open->name), PTX_COMPILER))
        return NEW(struct wait, WAIT_PTX, .is_inferred = true);
    return wait_for_absent_rank(trace, process);
}

struct trace *with_live_waits(struct trace *trace, bool may_stop)
{
    if (!equal(trace->host, this_host()))
        return trace;
    pid_list pids = {0};
    process_list running = running_processes(trace);
    EACH (process, running)
        PUSH(pids, &process->pid);
    if (!pids.count)
        return trace;
    string_list limits = {0};
    observed_list observed = observe_processes(pids, may_stop, &limits);
    wait_for_recent_calls(running);
    move_pending_records(trace->path);
    struct stat status;
    if (stat(trace->path, &status) == 0 && status.st_size != trace->size)
        trace = trace_read(trace->path, 0);
    EACH (limit, limits)
        add_unique(&trace->limits, limit);
    EACH (process, running_processes(trace)) {
        const struct observed_process *seen =
            FIND(each, observed, each->process->pid == process->pid);
        process->wait = seen ? seen->wait : NULL;
        if (!seen)
            continue;
        process->threads = seen->threads;
        if (!process->contexts.count)
            process->contexts = seen->process->contexts;
        if (!process->wait && !seen->threads.count && is_thread_busy(process->pid))
            process->wait = wait_of_busy_process(trace, process);
    }
    return trace;
}
