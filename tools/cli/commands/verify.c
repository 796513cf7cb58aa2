/* `cudatrace verify` runs a kernel through the libraries of a run, or of this machine. */
#include "cli/inputs.h"
#include "cli/output.h"
#include "system/elf/file.h"

static bool names_trace(struct root *root, const char *path)
{
    struct bytes image = elf_open(root, path)->image;
    return is_directory(root, path) || (image.size && *image.data == '{');
}

int verify_command(const struct options *options)
{
    struct pipeline pipeline = new_pipeline(PROOF_LOADED);
    pipeline.verifies = true;
    struct snapshot *snapshot;
    if (options->pid)
        snapshot = snapshot_of_process(pipeline, options->pid);
    else if (options->operands.count && names_trace(pipeline.root, options->operands.items[0]))
        snapshot = snapshot_of_inputs(pipeline, options->operands);
    else
        snapshot = snapshot_of_machine(pipeline, options->operands);
    return finish_with_report(options, report_on(snapshot));
}
