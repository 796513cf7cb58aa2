/* `cudatrace check` looks for faults in files, environments or an image, and runs none of them. */
#include "cli/output.h"
#include "cli/pipeline.h"
#include "system/loader/config.h"
#include "system/machine.h"

static struct root *root_of_image(const struct options *options)
{
    if (!is_directory(&this_machine, options->root))
        fail("--root takes the directory of an unpacked image, and %s is %s", options->root,
             path_exists(&this_machine, options->root) ? "a file; unpack it first" : "not there");
    struct root *root = new_root(real_path(&this_machine, options->root));
    root->is_image = true;
    if (!options->operands.count && !path_exists(root, default_loader_path(root)))
        fail("%s has no %s, so it is not the root of a glibc image for this kind of processor",
             options->root, default_loader_path(root));
    return root;
}

int check_command(const struct options *options)
{
    struct pipeline pipeline = new_pipeline(PROOF_RESOLVED);
    if (options->root)
        pipeline.root = root_of_image(options);
    pipeline.root->assumed_driver = options->driver;
    /* Device code is judged against a GPU, be it named or in this machine. */
    pipeline.root->is_brief = is_brief(options) && !options->gpus.count && !options->driver &&
                              options->operands.count && (options->root || !has_kernel_module());
    pipeline.root->settings = options->settings;
    pipeline.gpus = options->gpus;
    if (!options->operands.count && !options->root)
        return finish_with_report(options,
                                  report_on(snapshot_of_machine(pipeline, options->operands)));
    size_t refused = 0;
    const struct snapshot *snapshot = snapshot_of_targets(pipeline, options->operands, &refused);
    int status = snapshot->groups.count ? finish_with_report(options, report_on(snapshot)) : 0;
    return refused ? 2 : status;
}
