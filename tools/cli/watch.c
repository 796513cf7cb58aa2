/* The loop only looks at the trace's size. Each check runs in a child, which frees its memory, and
 * the next comes so much later that the checks take a small share of one processor. */
#include "cli/watch.h"

#include "base/child.h"
#include "base/progress.h"
#include "cli/output.h"
#include "cli/pipeline.h"
#include "collect/live_waits.h"
#include "model/schema.h"
#include "render/text.h"
#include "render/wrap.h"
#include "trace/writer.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHORTEST_PAUSE 0.25
#define LONGEST_PAUSE 1.0
#define QUIET_SECONDS 0.5 /* of the trace, before the processes are first looked at */
#define LONGEST_INTERVAL 120.0
#define OUTLIVED_SECONDS 2
#define IDLE_FACTOR 30 /* the time between checks, over the processor time that one took */
#define MOST_TOLD 8

/* This is in shared memory, so that the loop sees what each child wrote. */
struct watch {
    const char *trace_path;
    bool has_wait;
    size_t told_count;
    uint64_t told[MOST_TOLD];
};

static bool is_same_wait(const struct wait *left, const struct wait *right)
{
    return left && right ? left->kind == right->kind && equal(left->subject, right->subject)
                         : left == right;
}

/* Records each wait that has begun or ended, and the contexts that the shim could not see. */
static void record_waits(struct watch *watch)
{
    const struct trace *before = trace_read(watch->trace_path, 0),
                       *now = with_live_waits(trace_read(watch->trace_path, 0), false);
    watch->has_wait = false;
    for (size_t i = 0; i < now->processes.count && i < before->processes.count; i++) {
        const struct traced_process *process = now->processes.items[i],
                                    *recorded = before->processes.items[i];
        watch->has_wait |= process->wait && is_running(process);
        if (!is_same_wait(process->wait, recorded->wait))
            append_record(watch->trace_path, "waiting",
                          json_pack("{s:I, s:o}", "process", (json_int_t)process->pid, "wait",
                                    process->wait ? wait_to_json(process->wait) : json_null()));
        EACH (context, recorded->contexts.count ? (context_list){0} : process->contexts)
            if (context->device_file)
                append_record(watch->trace_path, "context_seen",
                              json_pack("{s:I, s:i}", "process", (json_int_t)process->pid,
                                        "device_file",
                                        leading_number(after(context->device_file, "nvidia"))));
    }
}

static uint64_t key_of(const struct finding *finding)
{
    const char *subject =
        causes[finding->cause].is_machine_wide ? NULL : or_else(finding->library, finding->culprit);
    return hash_string(finding->cause, subject);
}

/* The only wait that is printed is one for a stale lock, since any other may yet end. */
static bool is_worth_telling(const struct watch *watch, const struct finding *finding)
{
    const struct wait *wait = finding->cause == CAUSE_STALLED ? finding->group->wait : NULL;
    return finding->severity >= SEVERITY_WARNING && (!wait || wait->kind == WAIT_STALE_LOCK) &&
           !FIND_ROW(key, watch->told, *key == key_of(finding));
}

static finding_list untold_findings(const struct watch *watch)
{
    struct pipeline pipeline = new_pipeline(PROOF_RESOLVED);
    pipeline.is_beside_run = pipeline.root->is_brief = true;
    const struct snapshot *snapshot =
        snapshot_of_run(pipeline, trace_read(watch->trace_path, 0), 0);
    return FILTER(finding, findings_of(snapshot), is_worth_telling(watch, finding));
}

/* A program may be about to find the library elsewhere, or to end, so a finding must last. */
static void tell_faults(struct watch *watch)
{
    finding_list before = untold_findings(watch);
    if (!before.count)
        return;
    sleep(OUTLIVED_SECONDS);
    finding_list lasting = FILTER(finding, untold_findings(watch),
                                  ANY(earlier, before, key_of(earlier) == key_of(finding)));
    if (!lasting.count)
        return;
    const struct options options = {0};
    FILE *out = open_output(&options, stderr);
    set_line_width(columns_of(out));
    fputs("\ncudatrace: the program is still running, with this fault:\n", out);
    EACH (finding, lasting)
        if (watch->told_count < MOST_TOLD) {
            watch->told[watch->told_count++] = key_of(finding);
            write_headline_and_fix(out, finding, wants_colour(out));
        }
    fputs(watch->told_count == MOST_TOLD ? "  (any further faults are left for the report)\n\n"
                                         : "\n",
          out);
    close_output(&options, out);
}

/* Returns the earliest time for the next such check. */
static double check_in_child(void (*check)(struct watch *), struct watch *watch)
{
    struct rusage used = {0};
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        check(watch);
        _exit(0);
    }
    if (child > 0)
        wait4(child, NULL, 0, &used);
    struct timeval total;
    timeradd(&used.ru_utime, &used.ru_stime, &total);
    return monotonic_seconds() + IDLE_FACTOR * ((double)total.tv_sec + (double)total.tv_usec / 1e6);
}

/* 0 until the trace has a record. */
static off_t size_of_trace(const char *path)
{
    struct stat status;
    move_pending_records(path);
    return stat(path, &status) == 0 ? status.st_size : 0;
}

void watch_run(const char *trace_path, const struct launch *request)
{
    struct watch *watch =
        mmap(NULL, sizeof *watch, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (watch == MAP_FAILED)
        return;
    watch->trace_path = trace_path;
    progress_disable();
    bool tells =
        !request->keeps_stderr_clean && !matches_any(getenv("CUDATRACE_LOG"), "off summary");
    double started = monotonic_seconds(), grew_at = started, looked_at = 0, may_look_at = 0,
           may_diagnose_at = started + 1;
    for (off_t size = 0, diagnosed = 0;;) {
        usleep((unsigned)(1e6 * MIN(LONGEST_PAUSE,
                                    SHORTEST_PAUSE + (monotonic_seconds() - started) / 100)));
        double now = monotonic_seconds();
        off_t new_size = size_of_trace(trace_path);
        grew_at = new_size == size ? grew_at : now;
        size = new_size;
        /* While the trace is quiet, each interval is twice the last. A wait's end must be seen
         * soon. */
        double interval = watch->has_wait
                              ? QUIET_SECONDS
                              : MIN(LONGEST_INTERVAL, MAX(QUIET_SECONDS, looked_at - grew_at));
        if (size && now >= may_look_at &&
            now >= (watch->has_wait ? looked_at : MAX(looked_at, grew_at)) + interval) {
            may_look_at = check_in_child(record_waits, watch);
            looked_at = monotonic_seconds();
        } else if (tells && size != diagnosed && now >= may_diagnose_at &&
                   watch->told_count < MOST_TOLD) {
            diagnosed = size;
            may_diagnose_at = check_in_child(tell_faults, watch) + OUTLIVED_SECONDS;
        }
    }
}
