#include "cli/output.h"
#include "cli/pipeline.h"

int check_command(const struct options *options)
{
    check_output(options);
    struct pipeline pipeline = new_pipeline(PROOF_RESOLVED);
    if (!options->operands.count)
        return conclude(options, snapshot_of_machine(pipeline, options->operands, options->gpu));
    size_t refused = 0;
    const struct snapshot *snapshot =
        snapshot_of_targets(pipeline, options->operands, options->gpu, &refused);
    int status = snapshot->groups.count ? conclude(options, snapshot) : 0;
    return refused ? 2 : status;
}
