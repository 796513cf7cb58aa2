/* The wrong copy of a library is in use, whether or not a load failed on it. */
#include "diagnose/rules.h"
#include "knowledge/cuda_tags.h"

/* The file was loaded under the name of another major version than its SONAME has. */
static bool is_renamed(const struct symptom *symptom)
{
    const struct library *library = symptom->file;
    /* CUDA's libraries use their soname as their symbol version, so a file that lacks that version
     * has another soname. */
    if (!library)
        return symptom->kind == SYMPTOM_NO_VERSION && is_cuda_library(symptom->subject) &&
               equal(symptom->fault->version, symptom->subject);
    const char *asked = library_suffix(library->name), *real = library_suffix(library->soname);
    if (!asked || !real || !equal(library_stem(library->name), library_stem(library->soname)))
        return false;
    /* libcudnn.so.9.19 and libcudart.so.11 are valid names for .so.9 and .so.11.0. */
    bool is_file_name =
        library->version && equal(asked, library->version) && split(asked, ".").count > 2;
    return !starts_with(format("%s.", asked), format("%s.", real)) &&
           !starts_with(real, format("%s.", asked)) && !is_file_name &&
           !matches_any(library_stem(library->name), "libcuda libnvidia-* libcupti libcufile*");
}

static void explain_renaming(struct finding *finding, const struct symptom *symptom)
{
    const struct library *library = symptom->file;
    const char *name = library ? library->name : symptom->subject;
    if (library)
        headline(finding, "%s is really %s, under another version's name", name, library->soname);
    else
        headline(finding, "%s is another version of the library, under that name", name);
    finding->culprit = symptom->path;
    show_culprit(finding, "loaded", symptom->file);
    add_evidence(finding, "why",
                 "the number in a soname changes when the interface does, so a link or a copy from "
                 "another version cannot work");
    const struct library *real =
        FIND(copy, symptom->copies, equal(copy->soname, name) && copy->state == FILE_OK);
    if (library)
        offer_better(finding, library, real);
    advise(finding, NULL, "remove the hand-made %s, and install the real %s", finding->culprit,
           name);
    if (is_cuda_library(name) && !finding->proposals.count)
        advise_installing(finding, STRING_LIST(name),
                          release_to_install(cuda_releases_of(name), NULL));
}

/* An earlier load holds the soname, and the requester's own search would reach a better copy. */
static bool is_soname_taken(const struct symptom *symptom)
{
    const struct library *loaded = symptom->file, *better = better_copy(symptom);
    if (!loaded || !better || !symptom->fault->provider_was_reused ||
        loaded->rule == SEARCH_PRELOAD)
        return false;
    /* A path entry that comes before the better copy would have won this search as well. */
    bool would_win_again =
        loaded->rule == SEARCH_LD_LIBRARY_PATH && better->rule != SEARCH_RPATH &&
        !(better->rule == SEARCH_LD_LIBRARY_PATH && better->entry < loaded->entry);
    return !would_win_again &&
           (better->rule || (loaded->rule != SEARCH_CACHE && loaded->rule != SEARCH_DEFAULT));
}

static void explain_taken(struct finding *finding, const struct symptom *symptom)
{
    const struct library *loaded = symptom->file, *better = better_copy(symptom);
    const struct library *user =
        loaded->needed_by ? library_at(symptom->group, loaded->needed_by) : NULL;
    const char *first =
        loaded->rule == SEARCH_EXPLICIT_PATH ? "the program" : base_name(loaded->needed_by);
    headline(finding, "%s had already loaded an older %s, and a process can hold only one", first,
             symptom->subject);
    show_culprit(finding, "loaded", symptom->file);
    add_evidence(finding, "by", "%s, through %s",
                 user ? library_text(user) : or_else(loaded->needed_by, "the program"),
                 found_through_text(loaded));
    show_usable_copy(finding, "better", better);
    propose_preloading(finding, better);
    advise(finding, NULL, "make both use one version of %s; until then, load %s first",
           library_title(symptom->subject), requester_name(symptom));
}

static bool might_be_taken(const struct symptom *symptom)
{
    return might_be_wrong_copy(symptom) && symptom->fault->version;
}

static bool shadowed_from_same_directory(const struct symptom *first, const struct symptom *other)
{
    return equal(first->subject, other->subject) ||
           (first->file->rule == SEARCH_LD_LIBRARY_PATH &&
            equal(directory_of(first->file->path), directory_of(other->file->path)));
}

/* A suitable copy comes later in the same search. */
static bool is_shadowed(const struct symptom *symptom)
{
    return symptom->file && better_copy(symptom) && better_copy(symptom)->rule;
}

static void explain_shadowed(struct finding *finding, const struct symptom *symptom)
{
    show_shadowing(finding, symptom, better_copy(symptom));
    show_other_copies(finding, symptom, better_copy(symptom));
}

/* The CUDA major that a library was built for, by its DT_NEEDED or its package's name; or 0. */
static int cuda_built_for(const struct library *library)
{
    EACH (name, library->needs)
        if (cuda_major_of(name) && !equal(library_stem(name), library_stem(library->name)))
            return cuda_major_of(name);
    return library->owners.count ? cuda_major_in_name(library->owners.items[0]->name) : 0;
}

/* The CUDA major that `user` needs. A plain program or ctypes does not show one; then the copy in
 * its RUNPATH does, or else the loaded runtime. */
static int cuda_wanted_by(const struct process_group *group, const struct library *user,
                          const struct library *copy)
{
    if (cuda_built_for(user))
        return cuda_built_for(user);
    if (copy->rule == SEARCH_RUNPATH || copy->rule == SEARCH_RPATH)
        return cuda_built_for(copy);
    const struct library *runtime = loaded_library(group, "libcudart");
    return runtime ? cuda_major_of(soname_of(runtime)) : 0;
}

/* The library that asked for the file, if LD_LIBRARY_PATH or LD_PRELOAD chose the copy; or NULL. */
static const struct library *overridden_requester(const struct symptom *symptom)
{
    bool is_users_choice =
        (symptom->file->rule == SEARCH_LD_LIBRARY_PATH || symptom->file->rule == SEARCH_PRELOAD) &&
        !comes_with_driver(symptom->subject);
    return is_users_choice ? library_at(symptom->group, symptom->file->needed_by) : NULL;
}

static const struct library *copy_for_right_cuda(const struct symptom *symptom)
{
    const struct library *user = overridden_requester(symptom);
    int loaded = cuda_built_for(symptom->file);
    if (!user || !loaded)
        return NULL;
    return FIND(copy, symptom->copies,
                cuda_built_for(copy) && cuda_built_for(copy) != loaded &&
                    cuda_built_for(copy) == cuda_wanted_by(symptom->group, user, copy));
}

/* Frameworks refuse a cuDNN of a lower minor release than they were built with. */
static bool is_older_cudnn(const struct library *library, const char *wanted)
{
    return equal(library_title(library->name), "cuDNN") && library->version &&
           is_older_minor(library->version, wanted);
}

static const struct library *newer_cudnn(const struct symptom *symptom)
{
    return FIND(copy, symptom->copies,
                copy->rule == SEARCH_RUNPATH && is_older_cudnn(symptom->file, copy->version));
}

/* The file loaded, but a variable made it win over a copy for the right CUDA, or a newer cuDNN. */
static bool hides_intended_copy(const struct symptom *symptom)
{
    return copy_for_right_cuda(symptom) || (newer_cudnn(symptom) && overridden_requester(symptom));
}

static bool is_harmless_older_cudnn(const struct symptom *symptom)
{
    return !copy_for_right_cuda(symptom) &&
           (symptom->impact < IMPACT_MAYBE_FATAL || !run_failed(symptom->group));
}

static void explain_hidden_copy(struct finding *finding, const struct symptom *symptom)
{
    const struct library *right = copy_for_right_cuda(symptom);
    show_shadowing(finding, symptom, right ? right : newer_cudnn(symptom));
    if (right)
        headline(finding, "a %s for CUDA %d hides the one for CUDA %d that is needed",
                 symptom->subject, cuda_built_for(symptom->file), cuda_built_for(right));
}

static const char *cudnn_built_for(const struct process_group *group,
                                   const struct framework *framework)
{
    const char *pin = after(missing_requirement_for(group, "libcudnn.so"), "==");
    return pin && framework == framework_lacking_wheel(group, "libcudnn.so")
               ? pin
               : cudnn_of(group, framework);
}

/* The loaded framework that was built with a newer cuDNN than this one, or NULL. */
static const struct framework *framework_refusing(const struct symptom *symptom)
{
    const struct process_group *group = symptom->group;
    if (!starts_with(symptom->subject, "libcudnn.so"))
        return NULL;
    return FIND(framework, frameworks_in(group),
                is_framework_loaded(group, framework) &&
                    leading_number(cudnn_built_for(group, framework)) ==
                        leading_number(symptom->file->version) &&
                    is_older_cudnn(symptom->file, cudnn_built_for(group, framework)));
}

static bool is_older_than_build(const struct symptom *symptom)
{
    return framework_refusing(symptom) != NULL;
}

static void explain_older_than_build(struct finding *finding, const struct symptom *symptom)
{
    const struct framework *framework = framework_refusing(symptom);
    const char *wanted = version_fields(cudnn_built_for(finding->group, framework), 2);
    headline(finding, "%s %s is built for cuDNN %s, and gets %s", framework->package,
             framework->version, wanted, symptom->file->version);
    show_culprit(finding, "loaded", symptom->file);
    add_evidence(finding, "found by", "%s", found_through_text(symptom->file));
    advise_upgrading(finding, symptom->file, wanted);
}

/* The CUDA major that a file is from, judged by its soname, its build or its directory; or 0. */
static int cuda_of_file(const struct library *library)
{
    const char *toolkit = first_capture(library->path, "/cu(da-)?(?<major>1\\d)[./]", "major");
    return cuda_major_of(soname_of(library)) ?: cuda_built_for(library) ?: leading_number(toolkit);
}

/* The loaded framework that got this file from another CUDA major than its own, or NULL. That
 * happens if its own wheel is missing, or if it tries several sonames. A process that uses two
 * CUDAs on purpose has a framework for each, and is left alone. */
static const struct framework *framework_given_other_cuda(const struct symptom *symptom)
{
    const struct process_group *group = symptom->group;
    const char *stem = library_stem(symptom->subject);
    int major = cuda_of_file(symptom->file);
    if (!major || !ANY(each, frameworks_in(group), leading_number(each->cuda) != major) ||
        comes_with_driver(symptom->subject) ||
        ANY(each, group->python->frameworks,
            leading_number(each->cuda) == major && is_framework_loaded(group, each)))
        return NULL;
    EACH (framework, FILTER(each, group->python->frameworks, leading_number(each->cuda) != major)) {
        const struct framework_kind *kind = framework_titled(framework->title);
        bool would_take = framework == framework_lacking_wheel(group, symptom->subject) ||
                          (kind && matches_any(stem, kind->opens) &&
                           !ANY(user, group->libraries, has_string(user->needs, symptom->subject)));
        if (would_take && framework->cuda && is_framework_loaded(group, framework) &&
            !ANY(other, group->libraries,
                 equal(library_stem(other->name), stem) && cuda_of_file(other) != major))
            return framework;
    }
    return NULL;
}

static bool is_from_other_cuda(const struct symptom *symptom)
{
    return framework_given_other_cuda(symptom) != NULL;
}

static void explain_other_cuda(struct finding *finding, const struct symptom *symptom)
{
    const struct framework *framework = framework_given_other_cuda(symptom);
    const char *cuda = version_fields(framework->cuda, 1);
    string_list sonames = {0};
    headline(finding,
             "%s %s is built for CUDA %s, but got %s from CUDA %d, because its own copy is missing",
             framework->package, framework->version, cuda, library_title(symptom->subject),
             cuda_of_file(symptom->file));
    EACH (each, finding->symptoms) {
        show_file(finding, "loaded", each->file);
        add_unique(&sonames,
                   or_else(soname_in_release(library_stem(each->subject), cuda), each->subject));
    }
    finding->merge_key = framework_text(framework);
    if (!advise_build_for_shared_cuda(finding, framework))
        advise_installing(finding, sonames, cuda);
}

const struct rule wrong_copy_rules[] = {
    RULE(RENAMED_LIBRARY, SYMPTOM_UNDEFINED | SYMPTOM_LIBRARY_IN_USE, is_renamed, explain_renaming),
    RULE(SHADOWED_LIBRARY, SYMPTOM_UNDEFINED, is_shadowed, explain_shadowed,
         shadowed_from_same_directory, might_be_wrong_copy),
    RULE(ALREADY_LOADED, SYMPTOM_UNDEFINED, is_soname_taken, explain_taken,
         .might_match = might_be_taken),

    RULE(SHADOWED_LIBRARY, SYMPTOM_LIBRARY_IN_USE, hides_intended_copy, explain_hidden_copy,
         shadowed_from_same_directory, .is_minor = is_harmless_older_cudnn),
    RULE(LIBRARY_TOO_OLD, SYMPTOM_LIBRARY_IN_USE, is_older_than_build, explain_older_than_build),
    RULE(VERSION_NOT_INSTALLED, SYMPTOM_LIBRARY_IN_USE, is_from_other_cuda, explain_other_cuda,
         always_same_cause),
    {0},
};
