/* The libcuda that loaded is not the one that belongs to the running kernel module. */
#include "diagnose/rules.h"

#define DRIVER_SYMPTOMS (SYMPTOM_UNDEFINED | SYMPTOM_DRIVER | SYMPTOM_DRIVER_LOOKUP)

/* The libcuda that should have loaded: the one with the kernel module's version, or else a real one
 * that is not known to differ from it. NULL if there is none. */
static const struct library *proper_driver(const struct symptom *symptom)
{
    const struct library *wrong = symptom->file, *any = NULL;
    const char *module = symptom->machine->module_version;
    EACH (copy, symptom->copies) {
        if (!is_real_library(copy) || !equal(copy->name, soname_of(wrong)))
            continue;
        if (copy->version && equal(copy->version, module))
            return copy;
        if (!any && (copy->rule || !is_compat_driver(copy)) &&
            (wrong->is_stub || !copy->version || !module))
            any = copy;
    }
    return any;
}

static bool offer_proper_driver(struct finding *finding, const struct symptom *symptom)
{
    const struct library *wrong = symptom->file, *proper = proper_driver(symptom);
    show_culprit(finding, "loaded", symptom->file);
    add_evidence(finding, "why", "it came through %s", found_through_text(wrong));
    offer_better(finding, wrong, proper);
    return proper != NULL;
}

static bool is_stub(const struct symptom *symptom)
{
    bool must_be_real = symptom->fault || comes_with_driver(symptom->subject);
    return symptom->status == STATUS_STUB ||
           (symptom->file && symptom->file->is_stub && must_be_real);
}

/* For a log: the installed driver has the function, or may have it, so the libcuda that lacks it
 * may be another. */
static bool might_be_other_driver(const struct symptom *symptom)
{
    return comes_with_driver(symptom->subject) &&
           (symptom->fault->is_direct || driver_cuda_version_in_log(symptom));
}

static void explain_stub(struct finding *finding, const struct symptom *symptom)
{
    headline(finding,
             "%s is a stub from the toolkit, meant only for linking; every call to it fails",
             symptom->file->name);
    if (offer_proper_driver(finding, symptom))
        return;
    advise(finding, NULL,
           "keep the stubs in LIBRARY_PATH for building, and take %s off the run-time path",
           symptom->file->path);
    add_evidence(finding, "note", "no real driver was found either");
    advise_getting_driver(finding);
}

static bool is_older_than_module(const struct symptom *symptom)
{
    const char *module = symptom->machine->module_version;
    return module && symptom->file->version && compare_versions(symptom->file->version, module) < 0;
}

static bool is_newer_than_module(const struct symptom *symptom)
{
    const char *module = symptom->machine->module_version;
    return module && symptom->file->version && compare_versions(symptom->file->version, module) > 0;
}

static bool did_driver_work(const struct symptom *symptom)
{
    if (symptom->kind == SYMPTOM_DRIVER_LOOKUP)
        return !lacks_last_lookup(symptom);
    return !symptom->fault && !symptom->status && driver_init(symptom->group) &&
           !is_driver_older_than_runtime(symptom);
}

/* Where nothing has started the driver, its own list of branches says that it would not start. */
static bool would_refuse_module(const struct symptom *symptom)
{
    return symptom->kind == SYMPTOM_DRIVER && !driver_init(symptom->group) &&
           !symptom->group->driver && refuses_branch(symptom->file, symptom->machine);
}

static bool is_wrong_compat(const struct symptom *symptom)
{
    if (!symptom->file || !is_driver_library(symptom->subject) || !is_compat_driver(symptom->file))
        return false;
    return mismatches_kernel_module(symptom) || would_refuse_module(symptom) ||
           (is_older_than_module(symptom) && !did_driver_work(symptom));
}

/* For a libcuda that is newer than the kernel module, and cannot work with it. */
static void advise_driver_as_new(struct finding *finding, const struct symptom *symptom)
{
    advise(finding, NULL,
           "or upgrade the %sdriver to %s; a driver that is as new needs no compat library",
           symptom->machine->container ? "host's " : "",
           or_else(symptom->file->version, "the version of this libcuda"));
}

/* A container runtime may link an image's compat driver into a directory of the system. */
static bool is_newer_in_container(const struct symptom *symptom)
{
    return symptom->machine->container && symptom->status == STATUS_COMPAT_UNSUPPORTED;
}

static void explain_compat(struct finding *finding, const struct symptom *symptom)
{
    const char *directory = directory_of(symptom->file->path);
    if (is_older_than_module(symptom))
        headline(finding,
                 "the forward-compatibility libcuda %s is older than the installed driver %s, and "
                 "hides it",
                 symptom->file->version, symptom->machine->module_version);
    else if (refuses_branch(symptom->file, symptom->machine))
        headline(finding,
                 "the forward-compatibility libcuda in %s works only with driver branches %s, and "
                 "the installed driver is %s",
                 directory, join_prose(symptom->file->compat_branches),
                 symptom->machine->module_version);
    else
        headline(
            finding,
            "the forward-compatibility libcuda in %s does not work with this GPU or kernel module",
            directory);
    if (!offer_proper_driver(finding, symptom))
        advise(finding, NULL, "take %s off the library path, or remove the cuda-compat package",
               directory);
    if (is_older_than_module(symptom))
        add_evidence(finding, "note",
                     "the installed driver is fine, whatever the program says about updating it");
    else if (symptom->status == STATUS_COMPAT_UNSUPPORTED || is_newer_than_module(symptom))
        advise_driver_as_new(finding, symptom);
}

/* A driver that was copied into an image or an environment, ahead of the machine's own. */
static bool hides_matching_driver(const struct symptom *symptom)
{
    const struct library *proper = proper_driver(symptom);
    const char *module = symptom->machine->module_version;
    return (mismatches_kernel_module(symptom) || is_driver_older_than_runtime(symptom)) && proper &&
           module && equal(proper->version, module) && !equal(symptom->file->version, module);
}

static void explain_hidden_driver(struct finding *finding, const struct symptom *symptom)
{
    show_shadowing(finding, symptom, proper_driver(symptom));
    headline(finding,
             "a libcuda that does not match the kernel module (%s) hides the one that does",
             symptom->machine->module_version);
    if (is_newer_in_container(symptom))
        advise_driver_as_new(finding, symptom);
}

static bool is_linux_driver_in_wsl(const struct symptom *symptom)
{
    return symptom->machine->is_wsl && !symptom->machine->module_version &&
           !contains(symptom->file->path, "/wsl/") &&
           (symptom->status || symptom->file->owners.count);
}

static void explain_wsl(struct finding *finding, const struct symptom *symptom)
{
    headline(finding, "a Linux NVIDIA driver inside WSL hides the one that Windows provides");
    show_file(finding, "loaded", symptom->file);
    EACH (copy, symptom->group->drivers)
        if (copy->is_suitable && starts_with(copy->path, "/usr/lib/wsl/lib") &&
            !finding->proposals.count)
            propose_replacing(finding, symptom->file, copy);
    advise(finding, NULL, "remove the Linux driver packages%s; WSL needs only /usr/lib/wsl/lib",
           if_known(", such as ", package_text(symptom->file), ""));
}

/* cuInit said so. If it was never called, the versions show it; a forward-compatibility libcuda
 * differs by design. */
static bool differs_from_module(const struct symptom *symptom)
{
    const char *module = symptom->machine->module_version;
    return mismatches_kernel_module(symptom) ||
           (!driver_init(symptom->group) && !symptom->group->driver && module &&
            symptom->file->version && !equal(module, symptom->file->version) &&
            !is_compat_driver(symptom->file));
}

static void explain_module_mismatch(struct finding *finding, const struct symptom *symptom)
{
    headline(finding, "libcuda %s does not match the running kernel module%s",
             or_else(symptom->file->version, symptom->file->path),
             if_known(" ", symptom->machine->module_version, ""));
    show_file(finding, "loaded", symptom->file);
    advise(finding, NULL,
           symptom->machine->container ? "remove the driver libraries from the image, or reboot "
                                         "the host if its driver was just upgraded"
                                       : "reboot, so that the upgraded driver's module is loaded; "
                                         "reinstalling CUDA does not help");
    if (is_newer_in_container(symptom))
        advise_driver_as_new(finding, symptom);
}

const struct rule wrong_driver_rules[] = {
    RULE(COMPAT_MISMATCH, DRIVER_SYMPTOMS, is_wrong_compat, explain_compat,
         .might_match = might_be_other_driver),
    RULE(STUB_DRIVER, DRIVER_SYMPTOMS | SYMPTOM_LIBRARY_IN_USE, is_stub, explain_stub,
         .might_match = might_be_other_driver),
    RULE(SHADOWED_LIBRARY, SYMPTOM_DRIVER, hides_matching_driver, explain_hidden_driver),
    RULE(WSL_LINUX_DRIVER, SYMPTOM_DRIVER, is_linux_driver_in_wsl, explain_wsl),
    RULE(KERNEL_MODULE_MISMATCH, SYMPTOM_DRIVER, differs_from_module, explain_module_mismatch),
    {0},
};
