/* A log says that a CUDA library was not found, and the same text shows which are installed. */
#include "diagnose/rules.h"
#include "fix/from_paste.h"
#include "query/paste.h"

static release_list releases_for(const struct symptom *symptom)
{
    const char *soname = missing_cuda_library(symptom);
    return soname ? releases_shown(symptom->group, soname) : (release_list){0};
}

/* PyTorch finds its own wheels, so if it is the one that asks, they are not merely off the path. */
static const struct shown_release *copy_in_python(const struct symptom *symptom)
{
    bool is_asked_by_torch = frameworks_in(symptom->group).count == 1 &&
                             equal(symptom->group->framework_in_log, "PyTorch") &&
                             !package_that_failed(symptom);
    return is_asked_by_torch ? NULL
                             : FIND(each, releases_for(symptom), each->fits && each->is_in_python);
}

static bool is_shown_off_path(const struct symptom *symptom)
{
    return (listed_copy(symptom) && !comes_with_driver(symptom->subject)) ||
           copy_in_python(symptom);
}

static void explain_shown_copy(struct finding *finding, const struct symptom *symptom)
{
    const struct shown_release *copy = copy_in_python(symptom);
    headline(finding, "%s is installed, but not where the program looks", symptom->subject);
    add_evidence(finding, "found", "%s",
                 or_else(listed_copy(symptom), copy ? format("%s brings it", copy->source) : NULL));
    advise_search_path(finding, symptom);
    if (equal(symptom->group->framework_in_log, "ONNX Runtime"))
        advise(finding, NULL, "or call onnxruntime.preload_dlls() first, in 1.21 and newer");
}

/* The driver would refuse the library even if it were installed. */
static bool is_newer_than_driver(const struct symptom *symptom)
{
    const char *driver_cuda = driver_cuda_version(symptom->group);
    return symptom->group->paste && driver_cuda &&
           cuda_major_of(missing_cuda_library(symptom)) > leading_number(driver_cuda);
}

static bool shows_only_other_versions(const struct symptom *symptom)
{
    release_list shown = releases_for(symptom);
    return !listed_copy(symptom) && !ANY(each, shown, each->fits) &&
           (shown.count || is_newer_than_driver(symptom));
}

static void explain_other_versions(struct finding *finding, const struct symptom *symptom)
{
    const char *soname = missing_cuda_library(symptom), *user = package_that_failed(symptom);
    struct release_range range = cuda_releases_of(soname);
    const char *title = range.first ? "CUDA" : library_title(soname);
    const struct shown_release *shown = FIRST(releases_for(symptom));
    headline(finding, "%s needs %s %s (%s), and %s", or_else(user, "the program"), title,
             range.first ? release_range_text(range) : version_fields(library_suffix(soname), 1),
             symptom->subject,
             shown
                 ? format("the text shows only %s %s", title, shown->release)
                 : format("the driver supports only CUDA %s", driver_cuda_version(symptom->group)));
    if (shown && !equal(shown->source, "the text"))
        add_evidence(finding, "other", "%s %s comes with %s", title, shown->release, shown->source);
    add_evidence(finding, "unless",
                 "that version is installed too, and is only off the search path");
    if (!advise_build_for_libraries(finding, symptom) && is_newer_than_driver(symptom))
        advise(finding, NULL, "install a build of %s for CUDA %d", or_else(user, "the program"),
               leading_number(driver_cuda_version(symptom->group)));
    if (is_newer_than_driver(symptom))
        advise(finding, NULL, "or upgrade the driver to %s, and install CUDA %s",
               minimum_driver_for_runtime(range.first), release_range_text(range));
    else
        advise_getting_libraries(finding, symptom);
    if (finding->fixes.count == 1)
        advise(finding, NULL, "or install a build of %s for %s %s", or_else(user, "the program"),
               title, shown ? version_fields(shown->release, 1) : "of the driver");
}

const struct rule pasted_library_rules[] = {
    RULE(NOT_ON_PATH, SYMPTOM_NOT_FOUND, is_shown_off_path, explain_shown_copy, always_same_cause),
    RULE(VERSION_NOT_INSTALLED, SYMPTOM_NOT_FOUND, shows_only_other_versions,
         explain_other_versions, always_same_cause),
    {0},
};
