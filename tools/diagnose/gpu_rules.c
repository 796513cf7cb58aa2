/* The driver works: is there code for this GPU, and did our own work on it pass? */
#include "diagnose/rules.h"
#include "diagnose/wording.h"
#include "knowledge/releases.h"

enum { INSUFFICIENT_DRIVER = 35, NO_KERNEL_IMAGE = 209, NO_COMPILER = 221, PTX_TOO_NEW = 222 };

static gpu_list gpus_in_question(const struct blame *blame)
{
    gpu_list gpus = {0};
    if (blame->snapshot->assumed_gpu)
        PUSH(gpus, NEW(struct gpu, "the GPU", blame->snapshot->assumed_gpu));
    return gpus.count || !blame->group->driver ? gpus : blame->group->driver->gpus;
}

static const char *driver_release(const struct process_group *group)
{
    const struct library *driver = driver_in_use(group);
    return or_else(group->driver ? group->driver->release : NULL,
                   driver ? driver->driver_release : NULL);
}

/* The oldest ISA among the PTX that fits, or NULL. */
static const char *fitting_ptx(const struct library *library, long capability)
{
    const char *oldest = NULL;
    EACH (entry, library->ptx) {
        const char *isa = after(entry, " ");
        if (isa && target_runs_on(until(entry, " "), capability) &&
            (!oldest || compare_versions(isa, oldest) < 0))
            oldest = isa;
    }
    return oldest;
}

/* LTO code is linked at run time, by a compiler that we cannot judge. */
static bool has_native_fit(const struct library *library, long capability)
{
    EACH (target, library->device_code)
        if (starts_with(target, "lto_") ||
            (starts_with(target, "sm_") && target_runs_on(target, capability)))
            return true;
    return false;
}

static struct finding *finding_for(const struct blame *blame, finding_list *findings,
                                   const char *code, const struct library *library)
{
    struct finding *finding = NULL;
    EACH (known, *findings)
        if (equal(known->code, code))
            finding = known;
    if (!finding)
        finding = add_finding(findings, blame, code, severity_of_suspicion(blame), library);
    add_unique(&finding->libraries, library->name);
    say(finding, "code", "%s has %s", library->path, join(library->device_code, ", "));
    return finding->summary ? NULL : finding;
}

static void check_library(const struct blame *blame, finding_list *findings,
                          const struct library *library, const struct gpu *gpu)
{
    if (!library->device_code.count || !gpu->capability ||
        keeps_device_code_elsewhere(library->name) || has_native_fit(library, gpu->capability))
        return;
    const char *isa = fitting_ptx(library, gpu->capability), *level = driver_release(blame->group),
               *needed = release_of_ptx_version(isa);
    struct finding *finding;
    if (!isa && (finding = finding_for(blame, findings, "no-kernel-image", library))) {
        const char *first = first_release_for_gpu(gpu->capability),
                   *last = last_release_for_gpu(gpu->capability);
        headline(finding, "%s has no code for %s (sm_%ld); its kernels fail with error 209",
                 library->name, gpu->name, gpu->capability);
        advise(finding, NULL,
               "install a build for sm_%ld, or compile with -gencode "
               "arch=compute_%ld,code=sm_%ld%s; a newer driver does not help",
               gpu->capability, gpu->capability, gpu->capability,
               first ? format(", which takes CUDA %s %s", first,
                              last ? format("to %s", last) : "or newer")
                     : "");
    }
    bool is_too_new = isa && level &&
                      (needed ? compare_versions(needed, level) > 0
                              : compare_versions(isa, "9") > 0 && driver_for_release(level));
    if (is_too_new && (finding = finding_for(blame, findings, "ptx-too-new", library))) {
        headline(finding,
                 "%s has only PTX for %s (sm_%ld), and its ISA %s is newer than the driver, which "
                 "supports CUDA %s",
                 library->name, gpu->name, gpu->capability, isa, level);
        advise(finding, NULL, "compile native code, with -gencode arch=compute_%ld,code=sm_%ld",
               gpu->capability, gpu->capability);
        advise(finding, NULL, "or upgrade the driver%s",
               driver_for_release(needed) ? format(" to %s or newer", driver_for_release(needed))
                                          : "");
    }
}

static void check_tool(const struct blame *blame, finding_list *findings,
                       const struct library *tool, const struct gpu *gpu)
{
    const char *first = first_release_for_gpu(gpu->capability);
    if (!first || !tool->version || compare_versions(tool->version, first) >= 0 ||
        has_finding(*findings, "tool-too-old"))
        return;
    struct finding *finding =
        add_finding(findings, blame, "tool-too-old", severity_of_suspicion(blame), tool);
    headline(finding, "%s %s is older than %s (sm_%ld), which needs CUDA %s", tool->name,
             tool->version, gpu->name, gpu->capability, first);
    say(finding, "ran", "%s", library_text(tool));
    advise(finding, NULL,
           "point the program at a %s of CUDA %s or newer: through PATH, CUDA_HOME, "
           "TRITON_PTXAS_PATH, or XLA's --xla_gpu_cuda_data_dir",
           tool->name, first);
}

void diagnose_device_code(const struct blame *blame, finding_list *findings)
{
    gpu_list gpus = gpus_in_question(blame);
    EACH (gpu, gpus) {
        EACH (library, blame->group->libraries)
            check_library(blame, findings, library, gpu);
        EACH (tool, blame->group->tools)
            check_tool(blame, findings, tool, gpu);
    }
}

static const char *code_for_error(long error)
{
    return error == INSUFFICIENT_DRIVER ? "driver-too-old"
           : error == NO_KERNEL_IMAGE   ? "no-kernel-image"
           : error == NO_COMPILER       ? "driver-incomplete"
           : error == PTX_TOO_NEW       ? "ptx-too-new"
                                        : "unexplained";
}

void diagnose_verification(const struct blame *blame, finding_list *findings)
{
    const struct process_group *group = blame->group;
    bool is_explained = has_finding(
        *findings, "*driver* compat-mismatch *device* kernel-module-mismatch fabric-manager");
    EACH (step, group->verification) {
        if (step->status != STEP_FAILED || (is_explained && (!step->gpu || step->error)))
            continue;
        bool has_no_driver = !step->gpu && !driver_in_use(group) &&
                             contains(step->detail, "cannot open shared object");
        const char *code = has_no_driver ? "no-driver" : code_for_error(step->error);
        struct finding *finding = add_finding(
            findings, blame, code,
            blame->snapshot->source != SOURCE_TRACE || group_failed(group) ? SEVERITY_ERROR
                                                                           : SEVERITY_WARNING,
            step->library ? library_at(group, step->library) : NULL);
        finding->library = or_else(finding->library, step->step);
        finding->likelihood = -1;
        headline(finding, "the %s step of the verification failed%s", step->step,
                 has_no_driver ? ": no NVIDIA driver is installed" : "");
        say(finding, "result", "%s", step->detail);
        if (step->library)
            say(finding, "library", "%s", step->library);
        if (has_no_driver)
            advise_getting_driver(finding, group->machine);
        else if (step->error == NO_COMPILER)
            advise(finding, NULL,
                   "install or mount all of the driver's libraries, libnvidia-ptxjitcompiler and "
                   "libnvidia-nvvm included");
        else if (step->error == INSUFFICIENT_DRIVER || step->error == PTX_TOO_NEW)
            advise(finding, NULL,
                   "upgrade the NVIDIA driver, or use this library's build for CUDA %s",
                   or_else(driver_release(group), "of an older release"));
        else if (step->error == NO_KERNEL_IMAGE)
            advise(finding, NULL, "install a build of the library that supports this GPU");
    }
}
