/* The driver's causes that both a failed load and a failed cuInit can lead to. */
#include "diagnose/proposals.h"
#include "diagnose/rules.h"
#include "diagnose/wording.h"
#include "knowledge/releases.h"

void advise_getting_driver(struct finding *finding, const struct machine *machine)
{
    if (equal(machine->container, "apptainer"))
        advise(finding, NULL, "start the container with --nv, on a node that has a GPU");
    else if (equal(machine->container, "kubernetes"))
        advise(finding, NULL,
               "request nvidia.com/gpu in the pod's resources, with the NVIDIA runtime class");
    else if (machine->container)
        advise(finding, NULL,
               "start the container with %s; the host needs the driver and the NVIDIA Container "
               "Toolkit",
               equal(machine->container, "podman") ? "--device nvidia.com/gpu=all" : "--gpus all");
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

/* The real driver: the one that matches the kernel module, if that is known. */
static const struct library *proper_driver(const struct process_group *group,
                                           const struct library *wrong, library_list copies)
{
    const struct library *any = NULL;
    EACH (copy, copies) {
        if (copy->state != FILE_OK || copy->is_stub ||
            !equal(copy->name, or_else(wrong->soname, wrong->name)))
            continue;
        if (copy->version && equal(copy->version, group->machine->module_version))
            return copy;
        if (!any && (copy->rule || !is_compat_driver(copy)) &&
            (wrong->is_stub || !copy->version || !group->machine->module_version))
            any = copy;
    }
    return any;
}

static bool offer_proper_driver(struct finding *finding, const struct library *wrong,
                                library_list copies)
{
    const struct library *proper = proper_driver(finding->group, wrong, copies);
    finding->culprit = wrong->path;
    say(finding, "loaded", "%s", library_text(wrong));
    say(finding, "why", "it came through %s",
        rule_text(wrong->rule, wrong->entry, wrong->needed_by));
    if (proper) {
        say(finding, "better", "%s", library_text(proper));
        propose_replacing(finding, wrong, proper);
    }
    return proper != NULL;
}

void explain_stub(struct finding *finding, const struct library *stub, library_list copies)
{
    headline(
        finding,
        "%s is a stub from the toolkit, which serves only to link against; every call to it fails",
        stub->name);
    if (offer_proper_driver(finding, stub, copies))
        return;
    advise(finding, NULL,
           "keep the stubs in LIBRARY_PATH for building, and take %s off the run-time path",
           stub->path);
    say(finding, "note", "no real driver is behind it");
    advise_getting_driver(finding, finding->group->machine);
}

bool is_stale_compat(const struct process_group *group, const struct library *driver)
{
    const char *module = group->machine->module_version;
    return is_compat_driver(driver) && module && driver->version &&
           compare_versions(driver->version, module) < 0;
}

void explain_compat(struct finding *finding, const struct library *driver, library_list copies)
{
    const char *module = finding->group->machine->module_version;
    if (module && driver->version && compare_versions(driver->version, module) < 0)
        headline(finding,
                 "the forward-compatibility libcuda %s is older than the installed driver %s, and "
                 "hides it",
                 driver->version, module);
    else
        headline(
            finding,
            "the forward-compatibility libcuda in %s does not work with this GPU or kernel module",
            directory_of(driver->path));
    if (!offer_proper_driver(finding, driver, copies))
        advise(finding, NULL, "take %s off the library path, or remove the cuda-compat package",
               directory_of(driver->path));
    say(finding, "note",
        "the installed driver is fine, whatever the program says about updating it");
}

void explain_old_driver(struct finding *finding, const struct library *driver,
                        const char *needed_release, bool for_runtime)
{
    const char *minimum = for_runtime ? minimum_driver_for_runtime(needed_release)
                                      : driver_for_release(needed_release);
    const char *level = driver->driver_release,
               *named = driver->version ? format("driver %s", driver->version) : "the driver";
    finding->culprit = driver->path;
    if (for_runtime && level && needed_release)
        headline(finding, "%s supports CUDA %s, and the runtime needs CUDA %s", named, level,
                 needed_release);
    else if (for_runtime)
        headline(finding, "%s is too old for the program's CUDA%s%s runtime", named,
                 needed_release ? " " : "", or_else(needed_release, ""));
    else if (needed_release)
        headline(finding, "%s is too old: %s came with CUDA %s%s%s", named, finding->symbol,
                 needed_release, level ? ", and it supports CUDA " : "", or_else(level, ""));
    else
        headline(finding, "%s is too old: it lacks %s", named,
                 or_else(finding->symbol, "what the program needs"));
    say(finding, "driver", "%s", library_text(driver));
    if (minimum)
        advise(finding, NULL,
               "upgrade the NVIDIA driver to %s or newer; a newer toolkit does not help", minimum);
    else
        advise(finding, NULL, "upgrade the NVIDIA driver; a newer toolkit does not help");
    if (level)
        advise(finding, NULL, "or install a build of the program for CUDA %s",
               leading_number(level) >= 11 && for_runtime ? version_fields(level, 1)
                                                          : format("%s or older", level));
}
