/* The NVIDIA driver's libraries are missing: all of them, or only some. */
#include "diagnose/rules.h"

/* The libcuda that loaded, or else the one that the search would find. An image has a stub or a
 * compat driver whether or not it was given a GPU, so those count only once they have loaded. */
static const struct library *present_driver(const struct process_group *group)
{
    return driver_in_use(group)
               ?: FIND(copy, group->drivers,
                       equal(copy->name, DRIVER_SONAME) && copy->rule && is_real_library(copy) &&
                           !is_compat_driver(copy));
}

static bool might_lack_driver(const struct symptom *symptom)
{
    return comes_with_driver(symptom->subject) && !present_driver(symptom->group);
}

static bool lacks_driver(const struct symptom *symptom)
{
    return !symptom->files_not_inspected && might_lack_driver(symptom);
}

static const char *kernel_module_text(const struct machine *machine)
{
    if (machine->module_version)
        return format("the NVIDIA module %s is loaded; only the libraries are missing",
                      machine->module_version);
    return machine->has_nvidia_card ? "an NVIDIA card is present, but its module is not loaded"
                                    : "no NVIDIA module is loaded, and no NVIDIA card is visible";
}

static void explain_no_driver(struct finding *finding, const struct symptom *symptom)
{
    const struct machine *machine = finding->group->machine;
    headline(finding,
             machine->container ? "this container has no NVIDIA driver: %s is nowhere in it"
                                : "no NVIDIA driver is installed: %s is nowhere on this machine",
             base_name(symptom->subject));
    if (!machine->is_wsl && !machine->is_image)
        add_evidence(finding, "kernel", "%s", kernel_module_text(machine));
    show_other_copies(finding, symptom, NULL);
    add_evidence(finding, "note",
                 "no CUDA toolkit or wheel provides the driver; the CUDA runtime reports its "
                 "absence as error 35");
    advise_getting_driver(finding);
}

static bool lacks_driver_part(const struct symptom *symptom)
{
    return comes_with_driver(symptom->subject) && !is_driver_library(symptom->subject) &&
           present_driver(symptom->group);
}

/* These statuses name a cause of their own, whatever else the driver lacks. */
static bool has_own_cause(long status)
{
    static const long statuses[] = {
        STATUS_OUT_OF_MEMORY,       STATUS_NOT_INITIALIZED, STATUS_STUB,
        STATUS_INSUFFICIENT_DRIVER, STATUS_NO_DEVICE,       STATUS_INVALID_DEVICE,
        STATUS_NOT_READY,           STATUS_MISMATCH,        STATUS_COMPAT_UNSUPPORTED};
    return FIND_ROW(row, statuses, *row == status) || cuda_status(status)->may_be_contention;
}

static bool is_failed_load_of_part(const struct process_group *group, const struct fault *fault)
{
    const struct request *request = request_of(group, fault);
    return request->kind == REQUEST_DLOPEN && comes_with_driver(request->by) &&
           is_required_driver_part(request->name) &&
           (fault->kind == FAULT_NOT_FOUND || fault->kind == FAULT_BAD_FILE) &&
           !loaded_library(group, library_stem(request->name));
}

static bool failed_without_part(const struct symptom *symptom)
{
    return symptom->status && !has_own_cause(symptom->status) &&
           ANY(fault, symptom->group->faults, is_failed_load_of_part(symptom->group, fault));
}

static bool lacks_ptx_compiler(const struct symptom *symptom)
{
    return symptom->status == STATUS_NO_COMPILER;
}

/* NVIDIA_DRIVER_CAPABILITIES decides which of the driver's libraries a container gets. */
static void advise_getting_parts(struct finding *finding, string_list parts)
{
    const char *granted = variable_of(finding->group->variables, "NVIDIA_DRIVER_CAPABILITIES");
    string_list capabilities = split(granted, ","), lacking = {0};
    add_unique(&capabilities, "compute");
    add_unique(&capabilities, "utility");
    EACH (part, parts)
        if (add_unique(&lacking, container_capability_for(part)))
            add_unique(&capabilities, LAST(lacking));
    if (granted)
        add_evidence(finding, "granted", "NVIDIA_DRIVER_CAPABILITIES=%s", granted);
    if (has_string(capabilities, "all"))
        advise(finding, NULL,
               "install the rest of the driver's libraries on the host; the container already gets "
               "all that it has");
    else if (granted || finding->group->machine->container)
        advise(finding, NULL,
               "let the container runtime mount %s: start the container with "
               "NVIDIA_DRIVER_CAPABILITIES=%s",
               lacking.count ? "these too" : "the whole driver, in place of single files",
               join(capabilities, ","));
    else
        advise(finding, NULL, "install all of the driver's libraries%s, in the version of libcuda",
               lacking.count ? format(", those for %s too", join_prose(lacking)) : "");
}

/* Adds the parts that the driver itself failed to load, and shows any file that has such a name. */
static void add_parts_of_failed_start(struct finding *finding, string_list *parts)
{
    EACH (fault, finding->group->faults) {
        if (!is_failed_load_of_part(finding->group, fault))
            continue;
        const struct library *copy = best_copy(fault->name, fault->copies);
        add_unique(parts, base_name(fault->name));
        if (fault->found)
            add_evidence(finding, "file", "%s: %s", fault->found->path, fault->found->detail);
        if (copy)
            add_evidence(finding, "other", "%s: the search does not reach it", library_text(copy));
    }
}

static void explain_incomplete_driver(struct finding *finding, const struct symptom *symptom)
{
    string_list parts = {0};
    EACH (each, finding->symptoms)
        add_unique(&parts, each->fault ? base_name(each->subject) : NULL);
    if (ANY(each, finding->symptoms, each->kind == SYMPTOM_DRIVER))
        add_parts_of_failed_start(finding, &parts);
    finding->libraries = parts.count ? parts : finding->libraries;
    headline(finding, "the driver is incomplete: libcuda is here, but %s is not",
             parts.count ? join_prose(parts) : "its PTX compiler, libnvidia-ptxjitcompiler,");
    show_culprit(finding, "driver", present_driver(finding->group));
    if (symptom->fault)
        show_other_copies(finding, symptom, NULL);
    advise_getting_parts(finding, parts);
}

const struct rule missing_driver_rules[] = {
    RULE(NO_DRIVER, SYMPTOM_NOT_FOUND, lacks_driver, explain_no_driver, always_same_cause,
         might_lack_driver),
    RULE(DRIVER_INCOMPLETE, SYMPTOM_NOT_FOUND, lacks_driver_part, explain_incomplete_driver,
         always_same_cause),
    RULE(DRIVER_INCOMPLETE, SYMPTOM_DRIVER, lacks_ptx_compiler, explain_incomplete_driver,
         always_same_cause),
    RULE(DRIVER_INCOMPLETE, SYMPTOM_DRIVER, failed_without_part, explain_incomplete_driver,
         always_same_cause),
    {0},
};
