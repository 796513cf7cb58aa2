#include "cli/inputs.h"
#include "cli/output.h"
#include "collect/collect.h"
#include "remedy/prove.h"
#include "system/machine.h"
#include "system/probe/probe.h"

static bool names_trace(const char *path)
{
    struct bytes image = elf_open(path)->image;
    return is_directory(path) || (image.size && *image.data == '{');
}

int verify_command(const struct options *options)
{
    check_output(options);
    if (options->operands.count && names_trace(options->operands.items[0]))
        return conclude(options,
                        snapshot_of_inputs(options->operands,
                                           (struct reading){PROOF_LOADED, .verifies = true}));
    struct snapshot *snapshot = NEW(struct snapshot, .source = SOURCE_MACHINE);
    struct process_group *group = collect_libraries(snapshot, options->operands);
    probe_versions(group);
    probe_verify(group, false);
    if (group->driver && group->driver->status)
        try_devices(group->machine);
    prove(snapshot, PROOF_LOADED);
    return conclude(options, snapshot);
}
