#include "cli/output.h"
#include "collect/collect.h"
#include "remedy/prove.h"
#include "system/machine.h"
#include "system/probe/probe.h"

static void check_machine(struct snapshot *snapshot)
{
    snapshot->source = SOURCE_MACHINE;
    struct process_group *group = collect_libraries(snapshot, (string_list){0});
    if (driver_in_use(group) && !driver_in_use(group)->is_stub)
        group->driver = probe_driver(group);
    if (group->driver && group->driver->status)
        try_devices(group->machine);
}

static bool has_device_code(const struct process_group *group)
{
    EACH (library, group->libraries)
        if (library->device_code.count)
            return true;
    return false;
}

/* Only the driver is loaded for this, never the target. */
static void learn_gpus(struct snapshot *snapshot)
{
    EACH (group, snapshot->groups) {
        if (snapshot->assumed_gpu || !group->machine->module_version || !has_device_code(group))
            continue;
        struct driver_answer *answer = probe_driver(
            &(struct process_group){.variables = group->variables, .directory = group->directory});
        group->driver = answer && !answer->status ? answer : NULL;
    }
}

int check_command(const struct options *options)
{
    check_output(options);
    struct snapshot *snapshot = NEW(struct snapshot, SOURCE_FILES, .assumed_gpu = options->gpu);
    EACH (operand, options->operands) {
        if (is_directory(operand))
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
