#include "cli/launch.h"
#include "cli/output.h"

int run_command(const struct options *options)
{
    if (!options->operands.count)
        fail("run needs a program: cudatrace run -- PROGRAM [ARGUMENTS]");
    check_output(options);
    struct launched result = launch((struct launch){
        options->operands, .keeps_stderr_clean = options->format != FORMAT_TEXT && !options->output,
        .verifies = options->verify || verification_is_requested(), .is_only_run = true,
        options->output});
    bool is_clean = false;
    if (result.snapshot) {
        const struct report *report = report_on(result.snapshot);
        write_report(options, report, stderr);
        is_clean = worst_severity(report->findings) < SEVERITY_WARNING;
    }
    return options->strict && !is_clean && !ended_badly(result.ending)
               ? 1
               : pass_on_ending(result.ending);
}
