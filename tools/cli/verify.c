#include "cli/inputs.h"
#include "cli/output.h"
#include "host/machine.h"
#include "probe/probe.h"
#include "prove/prove.h"
#include "snapshot/collect.h"

static bool names_trace(const char *path)
{
    struct bytes image = elf_open(path)->image;
    return is_folder(path) || (image.size && *image.data == '{');
}

int verify_command(const struct options *options)
{
    check_output(options);
    if (options->operands.count && names_trace(options->operands.items[0]))
        return conclude(options,
                        snapshot_of_inputs(options->operands,
                                           (struct reading){PROOF_LOADED, .verifies = true}));
    struct snapshot *snapshot = NEW(struct snapshot, .source = SOURCE_MACHINE);
    struct stack *stack = collect_libraries(snapshot, options->operands);
    probe_versions(stack);
    probe_verify(stack, false);
    if (stack->driver && stack->driver->status)
        try_devices(stack->machine);
    prove(snapshot, PROOF_LOADED);
    return conclude(options, snapshot);
}
