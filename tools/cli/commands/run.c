/* `cudatrace run` runs a program under the shim, and reports on it. */
#include "base/progress.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "launch/launch.h"

#include <stdlib.h>

static bool asks_for_report(const struct options *options)
{
    return options->has_format || options->output || options->is_verbose || options->verify;
}

int run_command(const struct options *options)
{
    if (!options->operands.count)
        fail("run needs a program: cudatrace run -- PROGRAM [ARGUMENTS]");
    bool is_silent = equal(getenv("CUDATRACE_LOG"), "off") && !asks_for_report(options);
    if (is_silent)
        progress_disable();
    struct launched result = launch((struct launch){
        options->operands, .keeps_stderr_clean = options->format != FORMAT_TEXT && !options->output,
        is_silent, .is_only_run = true, options->output});
    const struct snapshot *snapshot = snapshot_of_launch(
        result.trace_path, options->verify || verification_is_requested(), is_brief(options));
    bool is_clean = false;
    if (snapshot) {
        struct report *report = report_on(snapshot);
        mark_ignored(options, report->findings);
        is_clean = passes_strictly(&report->verdict, report->findings);
        if (!is_silent)
            write_report(options, report, stderr);
    }
    return options->strict && !is_clean && !ended_badly(result.ending)
               ? 1
               : pass_on_ending(result.ending);
}
