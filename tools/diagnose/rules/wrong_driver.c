/* The libcuda in use is not the one that the program needs. */
#include "diagnose/rules.h"
#include "fix/driver.h"

#define ANY_USE (SYMPTOM_UNDEFINED | SYMPTOM_DRIVER | SYMPTOM_DRIVER_LOOKUP)

/* The real driver: the one that matches the kernel module, if that is known. */
static const struct library *proper_driver(const struct symptom *symptom)
{
    const struct library *wrong = symptom->file, *any = NULL;
    const char *module = symptom->machine->module_version;
    EACH (copy, symptom->copies) {
        if (copy->state != FILE_OK || copy->is_stub ||
            !equal(copy->name, or_else(wrong->soname, wrong->name)))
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
    show_provider(finding, symptom);
    add_evidence(finding, "why", "it came through %s",
                 rule_text(wrong->rule, wrong->entry, wrong->needed_by));
    offer_better(finding, wrong, proper);
    return proper != NULL;
}

static bool is_stub(const struct symptom *symptom)
{
    bool must_be_real = symptom->fault || comes_with_driver(symptom->subject);
    return symptom->status == STATUS_STUB ||
           (symptom->file && symptom->file->is_stub && must_be_real);
}

/* The installed driver has the function, or may have; then another libcuda is what lacks it. */
static bool might_be_other_driver(const struct symptom *symptom)
{
    return comes_with_driver(symptom->subject) &&
           (symptom->fault->is_direct || driver_cuda_version_in_log(symptom));
}

static void explain_stub(struct finding *finding, const struct symptom *symptom)
{
    headline(
        finding,
        "%s is a stub from the toolkit, which serves only to link against; every call to it fails",
        symptom->file->name);
    if (offer_proper_driver(finding, symptom))
        return;
    advise(finding, NULL,
           "keep the stubs in LIBRARY_PATH for building, and take %s off the run-time path",
           symptom->file->path);
    add_evidence(finding, "note", "no real driver is behind it");
    advise_getting_driver(finding);
}

static bool is_older_than_module(const struct symptom *symptom)
{
    const char *module = symptom->machine->module_version;
    return module && symptom->file->version && compare_versions(symptom->file->version, module) < 0;
}

static bool lacks_last_lookup(const struct symptom *symptom)
{
    return symptom->release &&
           compare_versions(symptom->file->driver_release, symptom->release) < 0;
}

static bool is_wrong_compat(const struct symptom *symptom)
{
    if (!symptom->file || !is_driver_library(symptom->subject) || !is_compat_driver(symptom->file))
        return false;
    bool has_worked = symptom->kind == SYMPTOM_DRIVER_LOOKUP
                          ? !lacks_last_lookup(symptom)
                          : !symptom->fault && !symptom->status && driver_init(symptom->group) &&
                                !is_driver_older_than_runtime(symptom);
    return mismatches_kernel_module(symptom) || (is_older_than_module(symptom) && !has_worked);
}

static void explain_compat(struct finding *finding, const struct symptom *symptom)
{
    const char *directory = directory_of(symptom->file->path);
    if (is_older_than_module(symptom))
        headline(finding,
                 "the forward-compatibility libcuda %s is older than the installed driver %s, and "
                 "hides it",
                 symptom->file->version, symptom->machine->module_version);
    else
        headline(
            finding,
            "the forward-compatibility libcuda in %s does not work with this GPU or kernel module",
            directory);
    if (!offer_proper_driver(finding, symptom))
        advise(finding, NULL, "take %s off the library path, or remove the cuda-compat package",
               directory);
    add_evidence(finding, "note",
                 "the installed driver is fine, whatever the program says about updating it");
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
}

static const char *driver_text(const char *version)
{
    return version ? format("driver %s", version) : "the driver";
}

static void advise_newer_driver(struct finding *finding, const char *minimum, const char *release)
{
    bool has_framework = advise_builds_for_driver(finding);
    advise(finding, NULL, "%supgrade the NVIDIA driver%s; a newer toolkit does not help",
           finding->fixes.count ? "or " : "", if_known(" to ", minimum, " or newer"));
    if (release && !has_framework)
        advise(finding, NULL, "or install a build of the program for CUDA %s", release);
}

/* From CUDA 11, a runtime starts on any driver of its major release. */
static void explain_below_runtime(struct finding *finding, const struct symptom *symptom)
{
    const struct library *runtime = loaded_library(symptom->group, "libcudart");
    const char *level = symptom->file->driver_release,
               *driver = driver_text(symptom->file->version),
               *needed = leading_number(symptom->release) >= 11
                             ? version_fields(symptom->release, 1)
                             : symptom->release;
    if (level && needed)
        headline(finding, "%s supports CUDA %s, and the runtime needs CUDA %s", driver, level,
                 needed);
    else
        headline(finding, "%s is too old for the program's CUDA%s runtime", driver,
                 if_known(" ", needed, ""));
    if (runtime &&
        (!symptom->caller || equal(symptom->caller, runtime->path) ||
         leading_number(cuda_releases_of(runtime->name).first) == leading_number(needed)))
        show_file(finding, "runtime", runtime);
    else
        add_evidence(finding, "runtime", "linked statically%s",
                     if_known(", into ", symptom->caller, ""));
    show_file(finding, "driver", symptom->file);
    offer_compat_driver(finding, needed);
    advise_newer_driver(finding, minimum_driver_for_runtime(needed),
                        level && leading_number(level) < 11 ? format("%s or older", level)
                                                            : version_fields(level, 1));
}

/* A newer driver would only start a runtime that has no code for the GPU. */
static bool has_dropped_gpu(const struct symptom *symptom)
{
    const char *last = last_release_for_gpu(oldest_gpu(symptom->group));
    return is_driver_older_than_runtime(symptom) && last &&
           leading_number(symptom->release) > leading_number(last);
}

static bool is_too_old_for_runtime(const struct symptom *symptom)
{
    return is_driver_older_than_runtime(symptom) && !has_dropped_gpu(symptom);
}

static void explain_dropped_gpu(struct finding *finding, const struct symptom *symptom)
{
    long capability = oldest_gpu(symptom->group);
    const char *last = last_release_for_gpu(capability);
    finding->culprit = NULL;
    headline(finding, "the program is built for CUDA %d, which has dropped this GPU (sm_%ld)",
             leading_number(symptom->release), capability);
    show_file(finding, "driver", symptom->file);
    add_evidence(
        finding, "no help",
        "a newer driver, though the runtime asks for one: CUDA %s was the last for this GPU", last);
    if (!advise_builds_for_driver(finding))
        advise(finding, NULL, "install a build of the program for CUDA %d", leading_number(last));
}

/* The driver in scope, or with none in scope, the one that a correct link would have got. */
static const struct library *driver_lacking(const struct symptom *symptom)
{
    if (!is_driver_library(symptom->subject))
        return NULL;
    if (symptom->file || symptom->fault->found || better_copy(symptom) ||
        !release_of_driver_symbol(symptom->fault->symbol))
        return symptom->file;
    return FIND(copy, symptom->copies, copy->rule && copy->state == FILE_OK && !copy->is_stub);
}

/* Every driver of its version has the function. */
static bool lacks_older_function(const struct symptom *symptom)
{
    const struct library *driver = driver_lacking(symptom);
    const char *release = release_of_driver_symbol(symptom->fault->symbol);
    return driver && !driver->is_stub && release &&
           leading_number(driver->driver_release) > leading_number(release);
}

static void explain_partial_driver(struct finding *finding, const struct symptom *symptom)
{
    const struct library *driver = driver_lacking(symptom);
    finding->culprit = driver->path;
    headline(finding,
             "this libcuda is not a whole driver: it lacks %s, which has been in every driver "
             "since CUDA %s",
             finding->symbol, release_of_driver_symbol(finding->symbol));
    show_file(finding, "driver", driver);
    offer_better(finding, driver, symptom->file ? better_copy(symptom) : NULL);
    advise(finding, NULL,
           "put the real driver's libcuda in its place; this one may be a wrapper, as of a "
           "GPU-sharing layer, or a stand-in");
}

static bool lacks_newer_function(const struct symptom *symptom)
{
    const char *level = driver_cuda_version_in_log(symptom);
    return level ? compare_versions(level, release_of_driver_symbol(symptom->fault->symbol)) < 0
                 : driver_lacking(symptom) && !lacks_older_function(symptom);
}

static bool might_lack_newer_function(const struct symptom *symptom)
{
    return comes_with_driver(symptom->subject) && !driver_cuda_version_in_log(symptom);
}

static void explain_newer_function(struct finding *finding, const struct symptom *symptom)
{
    const struct library *driver = driver_lacking(symptom),
                         *better = symptom->fault ? better_copy(symptom) : NULL;
    const char *release = release_of_driver_symbol(finding->symbol),
               *level = driver ? driver->driver_release : driver_cuda_version_in_log(symptom),
               *named = driver_text(driver ? driver->version : symptom->machine->module_version);
    if (release)
        headline(finding, "%s is too old: %s came with CUDA %s%s", named, finding->symbol, release,
                 if_known(", and it supports CUDA ", level, ""));
    else
        headline(finding, "%s is too old: it lacks %s", named,
                 or_else(finding->symbol, "what the program needs"));
    if (driver) {
        finding->culprit = driver->path;
        show_file(finding, "driver", driver);
    }
    offer_compat_driver(finding, release);
    advise_newer_driver(finding, driver_for_release(release),
                        level ? format("%s or older", level) : NULL);
    if (!release && symptom->kind == SYMPTOM_NO_SYMBOL)
        add_evidence(
            finding, "note",
            "no driver that cudatrace knows has this function; it is a very new one, or else the "
            "file's own and missing from its build");
    if (better && symptom->file && !is_compat_driver(better))
        offer_better(finding, symptom->file, better);
}

const struct rule wrong_driver_rules[] = {
    RULE(DRIVER_TOO_OLD, SYMPTOM_UNDEFINED, lacks_newer_function, explain_newer_function,
         .might = might_lack_newer_function),
    RULE(DRIVER_TOO_OLD, SYMPTOM_DRIVER_LOOKUP, lacks_last_lookup, explain_newer_function),
    RULE(DRIVER_TOO_OLD, SYMPTOM_DRIVER, is_too_old_for_runtime, explain_below_runtime),
    RULE(NO_KERNEL_IMAGE, SYMPTOM_DRIVER, has_dropped_gpu, explain_dropped_gpu),
    RULE(DRIVER_INCOMPLETE, SYMPTOM_UNDEFINED, lacks_older_function, explain_partial_driver),
    RULE(COMPAT_MISMATCH, ANY_USE, is_wrong_compat, explain_compat, .might = might_be_other_driver),
    RULE(STUB_DRIVER, ANY_USE | SYMPTOM_LIBRARY_IN_USE, is_stub, explain_stub,
         .might = might_be_other_driver),
    RULE(SHADOWED_LIBRARY, SYMPTOM_DRIVER, hides_matching_driver, explain_hidden_driver),
    {0},
};
