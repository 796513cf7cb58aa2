/* `cudatrace run` runs a program under the shim, and reports on it. */
#include "base/progress.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "cli/watch.h"
#include "launch/launch.h"

#include <stdlib.h>

int run_command(const struct options *options)
{
    if (!options->operands.count)
        fail("run needs a program: cudatrace run -- PROGRAM [ARGUMENTS]");
    bool asks_for_report = options->has_format || options->output || options->is_verbose ||
                           options->verify || options->requires_gpu || options->backtrace;
    bool is_silent = equal(getenv("CUDATRACE_LOG"), "off") && !asks_for_report;
    if (is_silent)
        progress_disable();
    struct launched result = launch((struct launch){
        options->operands, .keeps_stderr_clean = options->format != FORMAT_TEXT && !options->output,
        is_silent, .is_only_run = true, options->output,
        .backtrace = options->backtrace ? BACKTRACE_ASKED_FOR : BACKTRACE_NONE, watch_run});
    const struct snapshot *snapshot = snapshot_of_launch(
        result.trace_path,
        (struct launch_report){options->verify || verification_is_requested(), is_brief(options),
                               .remembers = true, options->requires_gpu});
    bool is_clean = false, lacks_gpu = options->requires_gpu;
    if (snapshot) {
        struct report *report = report_on(snapshot);
        mark_ignored(options, report->findings);
        is_clean = passes_strictly(&report->verdict, report->findings);
        lacks_gpu &= ANY(finding, report->findings,
                         finding->cause == CAUSE_GPU_NOT_USED && !finding->is_ignored);
        if (!is_silent)
            write_report(options, report, stderr);
    }
    bool fails_check = (options->strict && !is_clean) || lacks_gpu;
    return fails_check && !ended_badly(result.ending) ? 1 : pass_on_ending(result.ending);
}
