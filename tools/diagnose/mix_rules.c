/* Everything loaded, but not the right files. */
#include "diagnose/installing.h"
#include "diagnose/proposals.h"
#include "diagnose/rules.h"
#include "diagnose/wording.h"

bool is_renamed(const struct library *library)
{
    const char *asked = library_suffix(library->name), *real = library_suffix(library->soname);
    if (!asked || !real || !equal(library_stem(library->name), library_stem(library->soname)))
        return false;
    /* libcudnn.so.9.19 and libcudart.so.11 are honest names for .so.9 and .so.11.0. */
    bool is_file_name =
        library->version && equal(asked, library->version) && split(asked, ".").count > 2;
    return !starts_with(format("%s.", asked), format("%s.", real)) &&
           !starts_with(real, format("%s.", asked)) && !is_file_name &&
           !matches_any(library_stem(library->name), "libcuda libnvidia-* libcupti libcufile*");
}

void explain_renaming(struct finding *finding, const struct library *library, library_list copies)
{
    string_list sonames = {0};
    finding->culprit = library->path;
    headline(finding, "%s is really %s, under another version's name", library->name,
             library->soname);
    say(finding, "loaded", "%s", library_text(library));
    say(finding, "why",
        "the number in a soname changes when the interface does, so a link or copy across it "
        "cannot work");
    EACH (copy, copies) {
        if (equal(copy->soname, library->name) && copy->state == FILE_OK &&
            !finding->proposals.count) {
            say(finding, "better", "%s", library_text(copy));
            propose_replacing(finding, library, copy);
        }
    }
    advise(finding, NULL, "remove the hand-made %s, and install the real %s", library->path,
           library->name);
    PUSH(sonames, library->name);
    if (is_cuda_library(library->name) && !finding->proposals.count)
        advise_installing(finding, sonames,
                          cuda_major_of(library->name) >= 12
                              ? format("%d", cuda_major_of(library->name))
                              : cuda_releases_of(library->name).last);
}

/* By as many of the first three fields as both have. */
static int compare_releases(const struct library *left, const struct library *right)
{
    size_t left_count = split(left->version, ".").count,
           right_count = split(right->version, ".").count;
    size_t count = left_count < right_count ? left_count : right_count;
    int fields = count < 3 ? (int)count : 3;
    return fields ? compare_versions(version_fields(left->version, fields),
                                     version_fields(right->version, fields))
                  : 0;
}

static const char *set_of(const struct library *library)
{
    const struct cuda_library *kind = cuda_library_named(library->name);
    return kind && kind->set
               ? format("%s %s", kind->set,
                        version_fields(library_suffix(or_else(library->soname, library->name)), 1))
               : NULL;
}

static const struct library *rival_matching(const struct library *odd, const struct library *model)
{
    EACH (rival, odd->rivals)
        if ((rival->version && compare_releases(rival, model) == 0) ||
            equal(directory_of(rival->path), directory_of(model->path)))
            return rival;
    return NULL;
}

static void explain_mix(const struct blame *blame, finding_list *findings,
                        const struct library *first, const struct library *second)
{
    bool is_first_odd = equal(first->rule, "preload") != equal(second->rule, "preload")
                            ? equal(first->rule, "preload")
                            : !rival_matching(second, first) && rival_matching(first, second);
    const struct library *odd = is_first_odd ? first : second,
                         *model = is_first_odd ? second : first;
    struct finding *finding =
        add_finding(findings, blame, "mixed-family", severity_of_suspicion(blame), odd);
    const char *set = cuda_library_named(odd->name)->set;
    headline(finding, "%s is a mix of two releases: %s is %s, and %s from %s is %s", set,
             model->name, model->version, odd->name, directory_of(odd->path), odd->version);
    say(finding, "loaded", "%s", library_text(model));
    say(finding, "loaded", "%s", library_text(odd));
    say(finding, "why", "%s came through %s", odd->name,
        rule_text(odd->rule, odd->entry, odd->needed_by));
    const struct library *better = rival_matching(odd, model);
    /* A file that is opened by its path comes in beside the better one, whatever the search. */
    if (better && !(equal(odd->rule, "path") && library_at(blame->group, better->path))) {
        say(finding, "better", "%s", library_text(better));
        propose_replacing(finding, odd, better);
    } else if (equal(odd->rule, "preload")) {
        propose_dropping(finding, odd);
    } else {
        advise(finding, reinstall_command(finding->group, FIRST(model->owners)),
               "keep one complete set of %s, from one package, and remove the other files", set);
    }
}

static void check_sets(const struct blame *blame, finding_list *findings)
{
    library_list leaders = {0};
    string_list mixed = {0};
    EACH (library, blame->group->libraries) {
        const char *set = library->version ? set_of(library) : NULL;
        bool is_new = set != NULL;
        EACH (leader, leaders) {
            if (!set || !equal(set_of(leader), set))
                continue;
            is_new = false;
            /* A wheel's private copy, with a hash in its name, is a set of its own. */
            bool both_public =
                starts_with(library->name, format("%s.", library_stem(library->name))) &&
                starts_with(leader->name, format("%s.", library_stem(leader->name)));
            if (both_public && !equal(library_stem(leader->name), library_stem(library->name)) &&
                compare_releases(leader, library) && add_unique(&mixed, set))
                explain_mix(blame, findings, leader, library);
        }
        if (is_new)
            PUSH(leaders, library);
    }
}

static int generation_of(const struct library *library)
{
    EACH (name, library->needs)
        if (cuda_major_of(name) && !equal(library_stem(name), library_stem(library->name)))
            return cuda_major_of(name);
    return leading_number(after(package_text(library), "-cu"));
}

/* A plain program, or ctypes, tells nothing; a copy that it points at does, or else its runtime. */
static int generation_wanted(const struct process_group *group, const struct library *user,
                             const struct library *rival)
{
    if (generation_of(user))
        return generation_of(user);
    if (matches_any(rival->rule, "runpath rpath"))
        return generation_of(rival);
    const struct library *runtime = loaded_library(group, "libcudart");
    return runtime ? cuda_major_of(or_else(runtime->soname, runtime->name)) : 0;
}

/* The user's path beat the copy that the requester was installed with. */
static void check_shadowing(const struct blame *blame, finding_list *findings,
                            const struct library *library)
{
    const struct library *user = library_at(blame->group, library->needed_by);
    if (!user || !matches_any(library->rule, "ld_library_path preload") ||
        comes_with_driver(library->name) || has_finding(*findings, "mixed-family shadowed-library"))
        return;
    EACH (rival, library->rivals) {
        int wanted = generation_wanted(blame->group, user, rival);
        bool is_other_generation = wanted && generation_of(library) &&
                                   generation_of(library) != wanted &&
                                   generation_of(rival) == wanted;
        /* Frameworks refuse a cuDNN of a lower minor release than they were built with. */
        bool is_refused = equal(library_title(library->name), "cuDNN") &&
                          equal(rival->rule, "runpath") && library->version &&
                          compare_versions(version_fields(library->version, 2),
                                           version_fields(rival->version, 2)) < 0;
        if (!is_other_generation && !is_refused)
            continue;
        enum severity severity = is_other_generation || group_is_known_failed(blame->group)
                                     ? severity_of_suspicion(blame)
                                     : SEVERITY_NOTE;
        struct finding *finding =
            add_finding(findings, blame, "shadowed-library", severity, library);
        explain_shadowing(finding, library, rival);
        if (is_other_generation)
            headline(finding, "a %s for CUDA %d hides the one for CUDA %d, which its user needs",
                     library->name, generation_of(library), wanted);
        return;
    }
}

/* Its wheel is missing, so the system's cuDNN stands in; frameworks refuse a lower minor release.
 */
static void check_stand_in(const struct blame *blame, finding_list *findings,
                           const struct library *library)
{
    const char *requirement = missing_requirement_for(blame->group, library->name),
               *pinned = version_fields(after(requirement, "=="), 2);
    if (!equal(library_stem(library->name), "libcudnn") || !pinned || !library->version ||
        compare_versions(version_fields(library->version, 2), pinned) >= 0 ||
        has_finding(*findings, "mixed-family shadowed-library library-too-old"))
        return;
    struct finding *finding =
        add_finding(findings, blame, "library-too-old", severity_of_suspicion(blame), library);
    headline(finding, "the framework needs cuDNN %s, whose wheel is not installed, and gets %s",
             pinned, library->version);
    say(finding, "loaded", "%s", library_text(library));
    advise_upgrading(finding, library, NULL);
}

void diagnose_mixes(const struct blame *blame, finding_list *findings)
{
    /* Under `check` a library that fails is listed too, and has its finding already. */
    if (has_finding(*findings, "mixed-family shadowed-library renamed-library already-loaded"))
        return;
    check_sets(blame, findings);
    EACH (library, blame->group->libraries) {
        if (!is_cuda_library(library->name))
            continue;
        if (is_renamed(library))
            explain_renaming(add_finding(findings, blame, "renamed-library",
                                         severity_of_suspicion(blame), library),
                             library, library->rivals);
        else
            check_shadowing(blame, findings, library);
        check_stand_in(blame, findings, library);
    }
}
