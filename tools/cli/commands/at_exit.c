/* The automatic report of a program that was only preloaded. The shim's supervisor waits for it. */
#include "bundle/storage.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "collect/collect.h"
#include "knowledge/libraries.h"
#include "system/probe/probe.h"
#include "trace/store.h"

#include <cudatrace/trace.h>
#include <signal.h>
#include <stdlib.h>

/* If a process began within this many bytes of the trace's start, the records before it are read
 * too. Otherwise they are not, so that a report costs the same however long the run is. A rank has
 * a higher limit, because only its host can save the run's snapshot. */
#define SHORT_TRACE (64UL << 10)
#define SHORT_TRACE_OF_RANK (4UL << 20)

static void reset_signals(void)
{
    sigset_t none;
    sigemptyset(&none);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTTOU, SIG_IGN);
    sigprocmask(SIG_SETMASK, &none, NULL); /* the supervisor started us with every signal blocked */
}

static bool has_cuda_mapped(long pid)
{
    string_list lines = split(read_text(&this_machine, format("/proc/%ld/maps", pid)), "\n");
    return ANY(line, lines, is_cuda_library(line)) &&
           ANY(line, lines, contains(line, "/libcudatrace.so"));
}

/* True if a live ancestor uses CUDA, and so will report on this process too. Unless the whole trace
 * was read, its memory map must show that. */
static bool has_reporting_ancestor(const struct trace *trace, long pid, bool is_whole)
{
    enum { DEEPEST = 256 };
    bool has_cuda = false;
    for (int depth = 0; depth < DEEPEST && pid != trace->first_pid; depth++) {
        if ((pid = parent_of_live_process(pid)) <= 0)
            return false;
        if (ANY(process, trace->processes,
                process->pid == pid && process->has_cuda_event && process->program &&
                    !has_ended(process->ending)))
            return true;
        has_cuda = has_cuda || (!is_whole && has_cuda_mapped(pid));
    }
    return has_cuda;
}

static bool covers_trace(struct trace *trace, long pid)
{
    return !ANY(process, trace->processes,
                has_something_to_report(process) && !descends_from(trace, process, pid));
}

static void print_report(struct pipeline pipeline, const struct trace *trace,
                         const struct snapshot *snapshot, long pid)
{
    /* The run's first process also reports on those that it started on other hosts. */
    string_list files = pid == trace->first_pid ? store_run_files(trace->path) : (string_list){0};
    fputc('\n', stderr);
    write_report(&(struct options){0},
                 report_on(files.count > 1 ? snapshot_of_inputs(pipeline, files) : snapshot),
                 stderr);
}

/* Collects the snapshot of the process and its descendants, prints it if `prints`, and saves a
 * snapshot of the whole trace where later reports will need one. With `needs_finding`, it does
 * neither unless it finds a fault. */
static void report_or_collect(const char *trace_path, long pid, bool prints, bool needs_finding)
{
    probe_set_time_limit(TRACE_REPORT_DEADLINE_SECONDS / 3.0);
    size_t offset = strtoul(or_else(getenv(TRACE_OFFSET_VARIABLE), "0"), NULL, 10);
    bool reads_from_start = offset <= (prints ? SHORT_TRACE : SHORT_TRACE_OF_RANK);
    struct trace *trace = trace_read(trace_path, reads_from_start ? 0 : offset);
    if (has_reporting_ancestor(trace, pid, reads_from_start))
        return;
    struct pipeline pipeline = new_pipeline(PROOF_RESOLVED);
    pipeline.is_beside_run = true;
    pipeline.root->is_brief = prints && !verification_is_requested();
    pipeline.outer_variables = own_variables();
    struct pipeline requested = pipeline;
    requested.remembers = prints;
    requested.verifies = verification_is_requested() && !needs_finding;
    struct snapshot *snapshot =
        snapshot_of_run(requested, trace, prints || !reads_from_start ? pid : 0);
    if (needs_finding && worst_severity(findings_of(snapshot)) <= SEVERITY_NOTE)
        return;
    bool is_whole = reads_from_start && (!prints || covers_trace(trace, pid));
    if (is_whole)
        save_snapshot_beside(snapshot, trace_path);
    if (prints)
        print_report(pipeline, trace, snapshot, pid);
    /* A rank is one of several in its host's trace, and no other host can read these files. */
    const struct process_group *own = FIRST(snapshot->groups);
    bool is_read_elsewhere = !prints || (own && rank_of(own->variables) >= 0);
    if (!is_whole && is_read_elsewhere &&
        (offset <= SHORT_TRACE_OF_RANK || worst_severity(findings_of(snapshot)) > SEVERITY_NOTE))
        save_snapshot_beside(snapshot_of_run(pipeline, trace_read(trace_path, 0), 0), trace_path);
}

int work_at_exit(const char *job, const char *trace_path, long pid)
{
    reset_signals();
    if (!equal(job, "--prune-at-exit"))
        report_or_collect(trace_path, pid, starts_with(job, "--report-"),
                          equal(job, "--report-findings-at-exit"));
    store_prune(directory_of(trace_path));
    return 0;
}
