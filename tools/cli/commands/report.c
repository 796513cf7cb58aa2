/* `cudatrace report` explains a trace, a bundle or a running process. */
#include "cli/inputs.h"
#include "cli/output.h"

int report_command(const struct options *options)
{
    struct pipeline pipeline = new_pipeline(PROOF_LOADED);
    pipeline.root->is_brief = is_brief(options) && !options->log;
    return finish_with_report(options, report_on(snapshot_asked_for(pipeline, options)));
}
