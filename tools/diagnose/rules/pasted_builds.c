/* A pasted ticket shows a driver, a GPU or a system that the program's build does not fit. */
#include "diagnose/rules.h"
#include "fix/from_paste.h"
#include "query/paste.h"

static const char *driver_text(const struct process_group *group)
{
    return format("%s supports CUDA %s",
                  group->machine->module_version
                      ? format("driver %s", group->machine->module_version)
                      : "the driver",
                  driver_cuda_version(group));
}

static bool is_build_too_new(const struct symptom *symptom)
{
    return symptom->framework && is_driver_library(symptom->subject);
}

static void explain_new_build(struct finding *finding, const struct symptom *symptom)
{
    const struct framework *framework = symptom->framework;
    headline(finding, "%s, and %s is built for CUDA %s", driver_text(finding->group),
             framework_text(framework), framework->cuda);
    advise_fitting_build(finding, framework);
    advise(finding, NULL, "or upgrade the NVIDIA driver%s; a newer toolkit does not help",
           if_known(" to ", minimum_driver_for_runtime(framework->cuda), " or newer"));
}

/* The runtime says the same where it finds no driver, as in a container without a GPU. */
static bool refuses_shown_driver(const struct symptom *symptom)
{
    const struct process_group *group = symptom->group;
    int major = leading_number(driver_cuda_version(group));
    if (!group->paste || !major || major >= newest_known_cuda_major() || !symptom->message ||
        !is_suspect(&symptom->suspects, CAUSE_DRIVER_TOO_OLD))
        return false;
    if (symptom->status == STATUS_INVALID_IMAGE) /* Triton brings the ptxas of CUDA 12 or newer */
        return major < 12 && contains(group->paste->output, "Triton");
    return map_get(&symptom->captures, "major") ||
           (symptom->status == STATUS_INSUFFICIENT_DRIVER &&
            !is_ruled_out(group, CAUSE_DRIVER_TOO_OLD) &&
            ((group->paste->nvml_works && !group->paste->mentions_container) || major < 12));
}

static void explain_refused_driver(struct finding *finding, const struct symptom *symptom)
{
    const struct process_group *group = symptom->group;
    const char *cuda = driver_cuda_version(group),
               *newer = FIND(each, group->paste->cuda_stated, !driver_runs_runtime(cuda, each));
    headline(finding, "%s, and the program needs a newer one", driver_text(group));
    add_evidence(finding, "unless",
                 "nvidia-smi shows a newer CUDA where the program runs; then another libcuda is on "
                 "its path");
    if (is_ruled_out(group, CAUSE_DRIVER_TOO_OLD) || !advise_framework_for_machine(finding))
        advise(finding, NULL, "install a build of the program for CUDA %s or older", cuda);
    advise(finding, NULL, "or upgrade the NVIDIA driver%s; a newer toolkit does not help",
           if_known(" to ", minimum_driver_for_runtime(newer), " or newer"));
}

/* A program that asks for a function by the driver's own version may ask for one that is gone. */
static bool has_newer_driver_than_build(const struct symptom *symptom)
{
    const struct process_group *group = symptom->group;
    const char *driver_cuda = driver_cuda_version(group);
    return group->paste && symptom->status == STATUS_NEEDS_NEWER_DRIVER && driver_cuda &&
           group->paste->cuda_stated.count &&
           !ANY(cuda, group->paste->cuda_stated,
                leading_number(cuda) >= leading_number(driver_cuda));
}

static void explain_older_build(struct finding *finding, const struct symptom *symptom)
{
    headline(finding, "%s, and lacks a function that this build for CUDA %s asks for (error 36)",
             driver_text(symptom->group), FIRST(symptom->group->paste->cuda_stated));
    add_evidence(finding, "no help", "a newer driver");
    advise(finding, NULL,
           "upgrade the package that printed the error to a release that knows this driver");
}

/* nvidia-smi works only with the kernel module's own libraries, so those match it. */
static bool has_second_libcuda(const struct symptom *symptom)
{
    const struct paste *paste = symptom->group->paste;
    return symptom->status == STATUS_MISMATCH && paste && paste->nvml_works &&
           !is_windows(symptom->machine);
}

static void explain_second_libcuda(struct finding *finding, const struct symptom *symptom)
{
    headline(finding,
             "the program loaded another libcuda than that of driver %s, such as an image's compat "
             "library (error 803)",
             symptom->machine->module_version);
    advise(finding, COMMAND(remedies[REMEDY_DROP_COMPAT].command), "%s; this shows where it is",
           remedies[REMEDY_DROP_COMPAT].action);
}

static bool lacks_code_for_named_gpu(const struct symptom *symptom)
{
    return symptom->framework && symptom->gpu;
}

static void explain_lacking_code(struct finding *finding, const struct symptom *symptom)
{
    const struct framework *framework = symptom->framework;
    headline(finding, "%s is built for CUDA %s, and has no code for %s (sm_%ld)",
             framework_text(framework), framework->cuda, symptom->gpu->name,
             symptom->gpu->capability);
    add_evidence(finding, "no help", "a newer driver or toolkit");
    advise_fitting_build(finding, framework);
}

static bool is_tensorflow_on_windows(const struct symptom *symptom)
{
    return symptom->framework && !symptom->subject && !symptom->gpu;
}

static void explain_tensorflow_on_windows(struct finding *finding, const struct symptom *symptom)
{
    headline(finding, "%s cannot use a GPU on Windows, where that support ended with 2.10",
             framework_text(symptom->framework));
    advise(
        finding, NULL,
        "install tensorflow[and-cuda] inside WSL2, where the Windows driver serves Linux programs");
    advise(finding, pip_fix(STRING_LIST("tensorflow<2.11", "numpy<2")),
           "or use TensorFlow 2.10, with CUDA 11.2, cuDNN 8.1 and Python 3.10 or older");
}

static bool has_other_vendors_gpu(const struct symptom *symptom)
{
    return !symptom->framework;
}

static void explain_other_vendor(struct finding *finding, const struct symptom *symptom)
{
    const struct vendor_row *row =
        symptom->group->paste->other_vendor ?: symptom->group->paste->mentioned_vendor;
    finding->merge_key = row->vendor;
    headline(finding, "the text shows %s GPU, and %s",
             row->vendor ? format("an %s", row->vendor) : "that there is no NVIDIA",
             symptom->quote ? "the program asks for CUDA, which runs only on NVIDIA's"
                            : "cudatrace judges only NVIDIA's");
    advise(finding, NULL,
           symptom->quote ? "use the program's %s backend, if it has one"
                          : "ask those who maintain the program's %s backend",
           row->backend);
}

const struct rule pasted_build_rules[] = {
    RULE(DRIVER_TOO_OLD, SYMPTOM_BUILD, is_build_too_new, explain_new_build),
    RULE(DRIVER_TOO_OLD, SYMPTOM_STATUS | SYMPTOM_MESSAGE, refuses_shown_driver,
         explain_refused_driver),
    RULE(VERSION_CONFLICT, SYMPTOM_STATUS, has_newer_driver_than_build, explain_older_build),
    RULE(COMPAT_MISMATCH, SYMPTOM_STATUS, has_second_libcuda, explain_second_libcuda),
    RULE(NO_KERNEL_IMAGE, SYMPTOM_BUILD, lacks_code_for_named_gpu, explain_lacking_code),
    RULE(UNSUPPORTED_PLATFORM, SYMPTOM_BUILD, is_tensorflow_on_windows,
         explain_tensorflow_on_windows),
    RULE(UNSUPPORTED_PLATFORM, SYMPTOM_BUILD, has_other_vendors_gpu, explain_other_vendor),
    {0},
};
