/* A pasted log says that a library did not load, and its own words or the rest of the text say why.
 */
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

/* The CUDA major that ONNX Runtime is built for, if the symptom is that its provider did not load.
 */
static int cuda_of_provider(const struct symptom *symptom)
{
    const struct framework *runtime =
        installed_framework(symptom->group, framework_with_package("onnxruntime"));
    if (!symptom->group->paste || !symptom->message ||
        !contains(symptom->message->packages, "onnxruntime-gpu["))
        return 0;
    return leading_number(
        or_else(map_get(&symptom->captures, "cuda"), runtime ? runtime->cuda : NULL));
}

static release_list releases_for_provider(const struct symptom *symptom)
{
    const char *soname = soname_in_release("libcudart", format("%d", cuda_of_provider(symptom)));
    return soname ? releases_shown(symptom->group, soname) : (release_list){0};
}

static bool lacks_cuda_of_provider(const struct symptom *symptom)
{
    release_list shown =
        cuda_of_provider(symptom) ? releases_for_provider(symptom) : (release_list){0};
    return shown.count && !ANY(each, shown, each->fits);
}

static void explain_provider(struct finding *finding, const struct symptom *symptom)
{
    const struct shown_release *first = FIRST(releases_for_provider(symptom));
    const char *shown = first ? first->release : NULL;
    headline(finding, "ONNX Runtime needs CUDA %d, and the text shows only CUDA %s",
             cuda_of_provider(symptom), shown);
    advise_first_build(finding, framework_with_package("onnxruntime"), leading_number(shown), "");
    advise(finding, NULL, "or install CUDA %d and the cuDNN for it", cuda_of_provider(symptom));
}

static bool is_in_wsl_directory(const struct symptom *symptom)
{
    const struct process_group *group = symptom->group;
    return group->paste && group->machine->is_wsl && !group->paste->mentions_container &&
           equal(symptom->subject, "libcuda.so");
}

static void explain_wsl_directory(struct finding *finding, const struct symptom *symptom)
{
    headline(finding,
             "under WSL, %s is in /usr/lib/wsl/lib, where the loader finds only libcuda.so.1",
             symptom->subject);
    advise(finding, search_path_fix("/usr/lib/wsl/lib"), "add that directory to LD_LIBRARY_PATH");
}

/* PyTorch 1.8 to 1.13 had its CUDA code in two libraries. */
static bool needs_split_torch(const struct symptom *symptom)
{
    return symptom->group->paste &&
           matches_any(symptom->subject, "libtorch_cuda_cu.so libtorch_cuda_cpp.so");
}

static void explain_split_torch(struct finding *finding, const struct symptom *symptom)
{
    headline(finding, "%s was built for a PyTorch before 2.0, which had %s",
             or_else(package_that_failed(symptom), "an extension"), symptom->subject);
    if (!advise_matching_extension(finding, symptom))
        advise(finding, NULL, "%s", causes[finding->cause].fix);
}

static bool lacks_symbol_of_own_set(const struct symptom *symptom)
{
    const struct cuda_library *user = cuda_library_named(symptom->fault->requester->path),
                              *provider = cuda_library_named(symptom->subject);
    return symptom->group->paste && user && provider && user->set &&
           equal(user->set, provider->set);
}

static void advise_own_libraries(struct finding *finding)
{
    advise(finding, variable_fix("LD_LIBRARY_PATH", NULL),
           "let the program find its own libraries, and not the system's");
}

static void explain_mixed_set(struct finding *finding, const struct symptom *symptom)
{
    const char *set = cuda_library_named(symptom->subject)->set;
    headline(finding, "the parts of %s that loaded are from different releases", set);
    advise_own_libraries(finding);
    advise(finding, NULL, "or keep one %s, and uninstall the other: the system's, conda's or pip's",
           set);
}

/* PyTorch pins its wheels, which find each other, so a copy that lacks a symbol is not one of them.
 */
static bool hides_wheel(const struct symptom *symptom)
{
    const char *user = symptom->fault->requester->path;
    return symptom->group->paste && symptom->fault->version && is_cuda_library(symptom->subject) &&
           !comes_with_driver(symptom->subject) && !lacks_symbol_of_own_set(symptom) &&
           matches_any(user, "*-packages/nvidia/*/lib/* *-packages/torch/lib/../../nvidia/*");
}

static void explain_hidden_wheel(struct finding *finding, const struct symptom *symptom)
{
    headline(finding, "an older %s was loaded in place of the one that pip installed for %s",
             library_title(symptom->subject), library_title(symptom->fault->requester->path));
    add_evidence(finding, "unless",
                 "pip's own copy is too old, or another package loaded its copy first");
    advise_own_libraries(finding);
    advise_version_asked_for(finding, symptom);
}

static bool has_old_cxx_library(const struct symptom *symptom)
{
    return symptom->group->paste && matches_any(symptom->fault->version, "GLIBCXX_* CXXABI_*");
}

static void explain_old_cxx_library(struct finding *finding, const struct symptom *symptom)
{
    headline(finding, "%s is too old: it lacks %s, which %s needs",
             or_else(symptom->path, "libstdc++"), symptom->fault->version,
             or_else(package_that_failed(symptom), "the program"));
    if (!has_match(symptom->quote, "conda|mamba|miniforge")) {
        advise(finding, NULL,
               "install a newer libstdc++, or use a build that is made for this system");
        return;
    }
    advise(finding, conda_fix(NULL, STRING_LIST("libstdcxx-ng>=13")),
           "install a newer libstdc++ in the conda environment");
    advise(finding, COMMAND("export LD_PRELOAD=\"$CONDA_PREFIX/lib/libstdc++.so.6\""),
           "and if the older copy still loads, load conda's first");
}

const struct rule pasted_library_rules[] = {
    RULE(VERSION_NOT_INSTALLED, SYMPTOM_MESSAGE, lacks_cuda_of_provider, explain_provider,
         always_same_cause),
    RULE(NOT_ON_PATH, SYMPTOM_NOT_FOUND, is_in_wsl_directory, explain_wsl_directory),
    RULE(STALE_EXTENSION, SYMPTOM_NOT_FOUND, needs_split_torch, explain_split_torch),
    RULE(MIXED_FAMILY, SYMPTOM_NO_SYMBOL, lacks_symbol_of_own_set, explain_mixed_set,
         always_same_cause),
    RULE(SHADOWED_LIBRARY, SYMPTOM_NO_SYMBOL, hides_wheel, explain_hidden_wheel),
    RULE(LIBRARY_TOO_OLD, SYMPTOM_NO_VERSION, has_old_cxx_library, explain_old_cxx_library),
    RULE(NOT_ON_PATH, SYMPTOM_NOT_FOUND, is_shown_off_path, explain_shown_copy, always_same_cause),
    RULE(VERSION_NOT_INSTALLED, SYMPTOM_NOT_FOUND, shows_only_other_versions,
         explain_other_versions, always_same_cause),
    {0},
};
