#include "fix/driver.h"

#include "fix/environment.h"
#include "knowledge/releases.h"
#include "query/gpu.h"

static bool is_usable_compat(const struct library *copy)
{
    return copy->state == FILE_OK && copy->version && is_compat_driver(copy);
}

/* The caveat about GeForce cards, unless --gpu names only data-centre GPUs. */
static const char *gpu_condition(const struct process_group *group)
{
    bool is_data_centre = group->assumed_gpus.count &&
                          !ANY(gpu, group->assumed_gpus, !is_only_in_data_centres(gpu->capability));
    return is_data_centre ? "" : ", on a data-centre GPU; on a GeForce it fails with error 804";
}

void offer_compat_driver(struct finding *finding, const char *release)
{
    const struct process_group *group = finding->group;
    const struct library *driver = driver_in_use(group),
                         *compat = FIND(copy, group->drivers,
                                        is_usable_compat(copy) && release &&
                                            !refuses_branch(copy, group->machine) &&
                                            compare_versions(copy->driver_release, release) >= 0);
    if (!compat || !driver || !group->machine->has_assumed_driver)
        return;
    offer_better(finding, driver, compat);
    add_evidence(finding, "note", "that compat driver supports CUDA %s, and would help%s",
                 compat->driver_release, gpu_condition(group));
    add_evidence(finding, "note",
                 "NVIDIA's container runtime may put it first by itself; others do not");
}

static bool is_put_first_by_toolkit(const struct process_group *group, const struct library *driver)
{
    return group->machine->is_image && driver->rule == SEARCH_CACHE &&
           driver->compat_branches.count &&
           equal(directory_of(driver->path), IMAGE_COMPAT_DIRECTORY);
}

static const char *effect_of(const struct process_group *group, const struct library *compat)
{
    const struct library *driver = driver_in_use(group);
    const char *node = group->machine->module_version;
    bool is_in_use = is_compat_driver(driver) && equal(driver->version, compat->version);
    /* --driver may give only a branch, such as "535", so only that many fields are compared. */
    int order =
        compare_versions(version_fields(compat->version, (int)split(node, ".").count), node);
    if (!order)
        return "is of the node's own version, and neither helps nor harms";
    if (order < 0)
        return is_in_use ? "is older than the node's and comes first, so it harms"
                         : "is older than the node's, and would harm: keep it off the library path";
    if (refuses_branch(compat, group->machine))
        return format("works only with driver branches %s, and not with the node's, so it %s",
                      join_prose(compat->compat_branches),
                      is_in_use ? "harms" : "would harm: keep it off the library path");
    bool needs_toolkit = is_in_use && is_put_first_by_toolkit(group, driver);
    return format("is newer than the node's, and %s with CUDA up to %s%s%s",
                  is_in_use ? "comes first, so it helps" : "on the library path would help",
                  or_else(compat->driver_release, "its own"), gpu_condition(group),
                  needs_toolkit ? "; the NVIDIA Container Toolkit puts it first, and any other "
                                  "runtime needs it on the library path"
                                : "");
}

string_list compat_driver_effects(const struct snapshot *snapshot)
{
    string_list effects = {0}, versions = {0};
    EACH (group, snapshot->groups) {
        if (!group->machine->has_assumed_driver || !group->machine->module_version ||
            !driver_in_use(group))
            continue;
        library_list drivers = LIST_OF(library_list, driver_in_use(group));
        PUSH_ALL(drivers, group->drivers);
        EACH (copy, drivers)
            if (is_usable_compat(copy) && add_unique(&versions, copy->version))
                PUSH(effects, format("driver %s in %s %s", copy->version, directory_of(copy->path),
                                     effect_of(group, copy)));
    }
    return effects;
}

void advise_getting_driver(struct finding *finding)
{
    const struct machine *machine = finding->group->machine;
    if (machine->container == CONTAINER_APPTAINER)
        advise(finding, NULL, "start the container with --nv, on a node that has a GPU");
    else if (machine->container == CONTAINER_KUBERNETES)
        advise(finding, NULL,
               "request nvidia.com/gpu in the pod's resources, with the NVIDIA runtime class");
    else if (machine->container == CONTAINER_ENROOT)
        advise(finding, NULL,
               "ask the scheduler for a GPU, and start the container with "
               "NVIDIA_VISIBLE_DEVICES=all and NVIDIA_DRIVER_CAPABILITIES=compute,utility");
    else if (machine->container)
        advise(finding, NULL,
               "start the container with %s; the host needs the driver and the NVIDIA Container "
               "Toolkit",
               machine->container == CONTAINER_PODMAN ? "--device nvidia.com/gpu=all"
                                                      : "--gpus all");
    else if (machine->is_wsl)
        advise(finding, NULL,
               "install the NVIDIA driver in Windows, never inside WSL; it then appears in "
               "/usr/lib/wsl/lib");
    else if (machine->module_version)
        advise(finding, NULL, "install the user-space libraries of driver %s",
               machine->module_version);
    else if (machine->has_nvidia_card)
        advise(finding, NULL, "install the NVIDIA driver from your distribution, and reboot");
    else
        advise(finding, NULL,
               "run on a machine with an NVIDIA GPU and its driver; on a cluster, ask the "
               "scheduler for a GPU node");
}
