/* Asks the driver about its GPUs after a traced run, if the diagnosis may need the answer. */
#include "collect/trace_steps.h"

#include "knowledge/libraries.h"
#include "knowledge/releases.h"
#include "system/machine.h"
#include "system/probe/probe.h"
#include "trace/store.h"

/* True if a framework needs another build; the choice of that depends on the GPU. */
static bool needs_other_build(const struct process_group *group, const char *driver_release)
{
    return group->python &&
           ANY(framework, group->python->frameworks,
               framework->is_used && (is_cpu_only(framework) ||
                                      (driver_release && framework->cuda &&
                                       !driver_runs_runtime(driver_release, framework->cuda))));
}

/* cuInit takes a tenth of a second on a GPU, so the driver is asked only where it matters. */
static bool needs_driver_answer(const struct process_group *group)
{
    const struct library *driver = driver_in_use(group);
    bool has_compiled = ANY(tool, group->tools, is_cuda_tool(tool->name));
    if (group->wait && (group->wait->kind == WAIT_INIT || group->wait->kind == WAIT_LOAD))
        return false; /* the probe would wait too */
    if (!driver)
        return needs_other_build(group, NULL) || (has_compiled && group->machine->module_version);
    if (driver->is_stub || driver->has_changed)
        return false;
    if (needs_other_build(group, driver->driver_release))
        return true;
    if (driver_init(group))
        return has_started_driver(group) &&
               (has_compiled || ANY(library, group->libraries, library->device_code.count));
    return ended_badly(group->run_ending) || ended_badly(group->ending) ||
           group->requests.items[0]->outcome == OUTCOME_FAILED;
}

/* If the run shows that the driver starts, NVML lists the GPUs, and is quicker than cuInit. */
static struct driver_answer *driver_answer_for(struct root *root, const struct process_group *group)
{
    gpu_list gpus = has_started_driver(group) ? visible_gpus_if_alike(probe_gpu_list(root, group))
                                              : (gpu_list){0};
    const struct library *driver = driver_in_use(group);
    return gpus.count && driver && driver->driver_release
               ? NEW(struct driver_answer, .release = driver->driver_release, .gpus = gpus)
               : probe_driver(root, group);
}

/* A rank never skips it, since its snapshot is read on hosts that lack its files. */
bool can_spare_device_code(const struct process_group *group)
{
    return group->ending.kind == ENDING_EXIT && !group->ending.number &&
           !ended_badly(group->run_ending) && !driver_init(group) && !group->driver_errors.count &&
           rank_of(group->variables) < 0 &&
           !ANY(request, group->requests,
                request->kind == REQUEST_SYMBOL && request->outcome == OUTCOME_FAILED &&
                    is_driver_library(request->name));
}

void add_driver_answer(struct root *root, struct process_group *group)
{
    if (needs_driver_answer(group))
        group->driver = driver_answer_for(root, group);
    if (group->driver && group->lacks_device_code)
        add_device_code(root, group);
    const struct request *init = driver_init(group);
    bool has_refused = init ? init->init_status : group->driver && group->driver->status;
    if (has_refused)
        check_device_access(root, group->machine);
}
