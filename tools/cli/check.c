#include "cli/output.h"
#include "host/machine.h"
#include "probe/probe.h"
#include "prove/prove.h"
#include "snapshot/collect.h"

static void check_machine(struct snapshot *snapshot)
{
    snapshot->source = SOURCE_MACHINE;
    struct stack *stack = collect_libraries(snapshot, (string_list){0});
    if (driver_in_use(stack) && !driver_in_use(stack)->is_stub)
        stack->driver = probe_driver(stack);
    if (stack->driver && stack->driver->status)
        try_devices(stack->machine);
}

static bool has_device_code(const struct stack *stack)
{
    EACH (library, stack->libraries)
        if (library->device_code.count)
            return true;
    return false;
}

/* Only the driver is loaded for this, never the target. */
static void learn_gpus(struct snapshot *snapshot)
{
    EACH (stack, snapshot->stacks) {
        if (snapshot->assumed_gpu || !stack->machine->module_version || !has_device_code(stack))
            continue;
        struct driver_answer *answer =
            probe_driver(&(struct stack){.variables = stack->variables, .folder = stack->folder});
        stack->driver = answer && !answer->status ? answer : NULL;
    }
}

int check_command(const struct options *options)
{
    check_output(options);
    struct snapshot *snapshot = NEW(struct snapshot, SOURCE_FILES, .assumed_gpu = options->gpu);
    EACH (operand, options->operands) {
        if (is_folder(operand))
            collect_environment(snapshot, operand);
        else
            collect_file(snapshot, operand);
    }
    if (options->operands.count)
        learn_gpus(snapshot);
    else
        check_machine(snapshot);
    prove(snapshot, PROOF_RESOLVED);
    return conclude(options, snapshot);
}
