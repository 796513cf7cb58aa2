#include "cli/inputs.h"
#include "cli/output.h"

int report_command(const struct options *options)
{
    check_output(options);
    return conclude(options,
                    snapshot_with_log(new_pipeline(PROOF_LOADED), options->operands, options->log));
}
