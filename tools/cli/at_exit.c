/* The automatic report of a program that was only preloaded. The program waits for it. */
#include "bundle/storage.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "collect/collect.h"
#include "system/probe/probe.h"
#include "trace/store.h"

#include <cudatrace/trace.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static void leave_program_alone(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL); /* the shim started us with every signal blocked */
    signal(SIGCHLD, SIG_DFL);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    int null = open("/dev/null", O_RDWR);
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
}

static bool has_reporting_ancestor(const struct trace *trace, long pid)
{
    enum { DEEPEST = 256 };
    for (int depth = 0; depth < DEEPEST && (pid = parent_of_live_process(pid)) > 0; depth++)
        EACH (process, trace->processes)
            if (process->pid == pid && process->has_news && process->program &&
                !has_ended(process->ending))
                return true;
    return false;
}

static bool covers_trace(struct trace *trace, long pid)
{
    EACH (process, trace->processes)
        if (has_something_to_report(process) && !descends_from(trace, process, pid))
            return false;
    return true;
}

int report_at_exit(const char *trace_path, long pid, bool prints)
{
    leave_program_alone();
    probe_set_patience(TRACE_REPORT_DEADLINE_SECONDS / 3.0);
    struct trace *trace = trace_read(trace_path);
    if (has_reporting_ancestor(trace, pid))
        return 0;
    struct pipeline pipeline = new_pipeline(PROOF_RESOLVED);
    pipeline.is_at_exit = true;
    pipeline.outer_variables = own_variables();
    struct pipeline requested = pipeline;
    requested.verifies = verification_is_requested();
    struct snapshot *snapshot = snapshot_of_run(requested, trace, prints ? pid : 0);
    bool is_whole = !prints || covers_trace(trace, pid);
    if (is_whole)
        save_beside(snapshot, trace_path);
    const struct process_group *own = FIRST(snapshot->groups);
    bool is_rank = own && rank_of(own->variables) >= 0;
    if (prints) {
        /* The run's first process also speaks for those that it started on other hosts. */
        string_list files =
            pid == trace->first_pid ? store_run_files(trace_path) : (string_list){0};
        if (files.count > 1)
            snapshot = snapshot_of_inputs(pipeline, files);
        fputc('\n', stderr);
        write_report(&(struct options){0}, report_on(snapshot), stderr);
    }
    /* A rank is one of several in its host's trace, and no other host can read these files. */
    if (!is_whole && is_rank)
        save_beside(snapshot_of_run(pipeline, trace_read(trace_path), 0), trace_path);
    store_prune(directory_of(trace_path));
    return 0;
}
