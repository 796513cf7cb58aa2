/* `cudatrace diff` compares a good run with a bad one. */
#include "cli/inputs.h"
#include "cli/output.h"

static const struct report *report_for(const char *path)
{
    return report_on(snapshot_of_inputs(new_pipeline(PROOF_RESOLVED), STRING_LIST(path)));
}

int diff_command(const struct options *options)
{
    if (options->operands.count != 2)
        fail("diff needs two traces or bundles: cudatrace diff GOOD BAD");
    const struct report *good = report_for(options->operands.items[0]),
                        *bad = report_for(options->operands.items[1]);
    FILE *out = open_output(options, stdout);
    write_diff(out, good, bad, options->format);
    return close_output(options, out) ? 0 : 2;
}
