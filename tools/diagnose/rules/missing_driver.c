/* The NVIDIA driver's libraries are missing: all of them, or only some. */
#include "diagnose/rules.h"

static bool might_lack_driver(const struct symptom *symptom)
{
    return comes_with_driver(symptom->subject) && !driver_in_use(symptom->group);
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
           driver_in_use(symptom->group);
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

static void explain_incomplete_driver(struct finding *finding, const struct symptom *symptom)
{
    string_list parts = {0};
    EACH (each, finding->symptoms)
        add_unique(&parts, each->fault ? base_name(each->subject) : NULL);
    finding->libraries = parts.count ? parts : finding->libraries;
    headline(finding, "the driver is incomplete: libcuda is here, but %s is not",
             parts.count ? join_prose(parts) : "its PTX compiler, libnvidia-ptxjitcompiler,");
    show_culprit(finding, "driver", driver_in_use(finding->group));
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
    {0},
};
