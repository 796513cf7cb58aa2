/* One process mixes releases: of a set such as cuBLAS and cuBLASLt, of a compiler and its linker,
 * or of the CUDA runtime. */
#include "diagnose/rules.h"

#include <sys/param.h>

/* Compares as many of the first three version fields as both libraries have. */
static int compare_releases(const struct library *left, const struct library *right)
{
    int fields =
        (int)MIN(3, MIN(split(left->version, ".").count, split(right->version, ".").count));
    return fields ? compare_versions(version_fields(left->version, fields),
                                     version_fields(right->version, fields))
                  : 0;
}

/* The library's set and soname major, such as "cuDNN 9"; or NULL. A wheel's private copy, with a
 * hash in its name, belongs to no set. */
static const char *set_of(const struct library *library)
{
    const struct cuda_library *kind = cuda_library_named(library->name);
    if (!kind || !kind->set ||
        !starts_with(library->name, format("%s.", library_stem(library->name))))
        return NULL;
    return format("%s %s", kind->set, version_fields(library_suffix(soname_of(library)), 1));
}

static const struct library *part_of_other_release(const struct symptom *symptom)
{
    const char *set = set_of(symptom->file);
    return FIND(other, symptom->group->libraries,
                set && other->version && equal(set_of(other), set) &&
                    compare_releases(symptom->file, other) &&
                    !equal(library_stem(other->name), library_stem(symptom->subject)));
}

static bool is_in_mixed_set(const struct symptom *symptom)
{
    return part_of_other_release(symptom) != NULL;
}

static bool are_in_same_set(const struct symptom *first, const struct symptom *other)
{
    return equal(cuda_library_named(first->subject)->set, cuda_library_named(other->subject)->set);
}

/* A copy of `library`, later in its search, that is from the same release as `other`. */
static const struct library *copy_matching(const struct library *library,
                                           const struct library *other)
{
    return FIND(copy, library->later_copies,
                (copy->version && compare_releases(copy, other) == 0) ||
                    equal(directory_of(copy->path), directory_of(other->path)));
}

/* Of two files that do not match, the culprit is the preloaded one, or else the only one that hides
 * a matching copy. */
static bool is_first_to_blame(const struct library *first, const struct library *second)
{
    if ((first->rule == SEARCH_PRELOAD) != (second->rule == SEARCH_PRELOAD))
        return first->rule == SEARCH_PRELOAD;
    return copy_matching(first, second) && !copy_matching(second, first);
}

static void advise_one_set(struct finding *finding, const struct library *kept)
{
    advise(finding, reinstall_fix(finding->group, kept, FIRST(kept->owners)),
           "keep one complete set of %s, from one package, and remove the other files",
           cuda_library_named(kept->name)->set);
}

static void explain_mixed_set(struct finding *finding, const struct symptom *symptom)
{
    const struct library *first = symptom->file, *second = part_of_other_release(symptom);
    const struct library *wrong = is_first_to_blame(first, second) ? first : second;
    const struct library *kept = wrong == first ? second : first,
                         *better = copy_matching(wrong, kept);
    finding->library = wrong->name;
    finding->libraries = STRING_LIST(wrong->name);
    finding->needed_by = wrong->needed_by;
    headline(finding, "%s is a mix of two releases: %s is %s, and %s from %s is %s",
             cuda_library_named(wrong->name)->set, kept->name, kept->version, wrong->name,
             directory_of(wrong->path), wrong->version);
    show_file(finding, "loaded", kept);
    show_culprit(finding, "loaded", wrong);
    add_evidence(finding, "why", "%s came through %s", wrong->name, found_through_text(wrong));
    /* No change to the search keeps out a file that the program opens by its path. */
    if (better &&
        !(wrong->rule == SEARCH_EXPLICIT_PATH && library_at(symptom->group, better->path)))
        offer_better(finding, wrong, better);
    else if (wrong->rule == SEARCH_PRELOAD)
        propose_dropping(finding, wrong);
    else
        advise_one_set(finding, kept);
}

static bool fails_within_set(const struct symptom *symptom)
{
    const struct cuda_library *user = cuda_library_named(symptom->fault->requester->name),
                              *used = cuda_library_named(symptom->subject);
    return symptom->file && user && used && user->set && equal(user->set, used->set);
}

static void explain_failure_within_set(struct finding *finding, const struct symptom *symptom)
{
    headline(finding, "%s and %s are from different releases of %s",
             symptom->fault->requester->name, symptom->subject,
             cuda_library_named(symptom->subject)->set);
    show_culprit(finding, "loaded", symptom->file);
    offer_better(finding, symptom->file, better_copy(symptom));
    advise_one_set(finding, symptom->fault->requester);
}

/* NVVM's own version is not the toolkit's, so its package must tell. */
static const char *toolkit_release_of(const struct library *compiler)
{
    const struct package *owner = FIRST(compiler->owners);
    if (equal(library_stem(compiler->name), "libnvvm"))
        return owner ? version_fields(owner->version, 2) : NULL;
    return version_fields(compiler->version, 2);
}

/* nvJitLink reads no code from a later compiler. The two are often loaded and not used together, so
 * this counts only if the program's error is about nvJitLink. */
static const struct library *compiler_after_linker(const struct symptom *symptom)
{
    const char *linker = symptom->file->version;
    if (!equal(library_stem(symptom->subject), "libnvJitLink") ||
        symptom->evidence.error_match < MATCH_TOPIC)
        return NULL;
    return FIND(each, symptom->group->libraries,
                matches_any(library_stem(each->name), "libnvrtc libnvvm") &&
                    leading_number(toolkit_release_of(each)) == leading_number(linker) &&
                    is_older_minor(linker, toolkit_release_of(each)));
}

static bool is_older_than_compiler(const struct symptom *symptom)
{
    return compiler_after_linker(symptom) != NULL;
}

static void explain_old_linker(struct finding *finding, const struct symptom *symptom)
{
    const struct library *compiler = compiler_after_linker(symptom);
    const char *release = toolkit_release_of(compiler);
    headline(finding,
             "nvJitLink %s cannot link the code of a later compiler, and %s is from CUDA %s",
             symptom->file->version, compiler->name, release);
    show_culprit(finding, "loaded", symptom->file);
    show_file(finding, "loaded", compiler);
    advise_upgrading(finding, symptom->file, release);
}

/* The libcudart that a capture of the message names, even if the program has closed it again. */
static const struct library *runtime_named(const struct symptom *symptom, const char *capture)
{
    const char *name = map_get(&symptom->captures, capture);
    return FIND(library, symptom->group->libraries, name && equal(soname_of(library), name));
}

static bool opens_two_runtimes(const struct symptom *symptom)
{
    return is_suspect(&symptom->suspects, CAUSE_TWO_RUNTIMES) && runtime_named(symptom, "one") &&
           runtime_named(symptom, "other");
}

static void explain_two_runtimes(struct finding *finding, const struct symptom *symptom)
{
    const struct library *kept = runtime_named(symptom, "one"),
                         *extra = runtime_named(symptom, "other");
    if (cuda_major_of(extra->name) == leading_number(cuda_of_stack(finding->group))) {
        extra = kept;
        kept = runtime_named(symptom, "other");
    }
    headline(finding, "%s", symptom->summary);
    show_file(finding, "in use", kept);
    show_culprit(finding, "other", extra);
    add_evidence(finding, "why", "the other came through %s", found_through_text(extra));
    struct fix *dropping = propose_dropping(finding, extra);
    if (dropping)
        dropping->unwanted = extra->name;
    if (extra->rule == SEARCH_CACHE)
        advise(finding, NULL,
               "take %s out of /etc/ld.so.conf.d, and run ldconfig; programs that need it must "
               "then name it in LD_LIBRARY_PATH",
               directory_of(extra->path));
    advise(finding, NULL, "%suninstall %s, or use an image that has only CUDA %d",
           or_prefix(finding), or_else(package_text(extra), extra->path),
           cuda_major_of(kept->name));
}

const struct rule mixed_releases_rules[] = {
    RULE(MIXED_FAMILY, SYMPTOM_LIBRARY_IN_USE, is_in_mixed_set, explain_mixed_set, are_in_same_set),
    RULE(MIXED_FAMILY, SYMPTOM_UNDEFINED, fails_within_set, explain_failure_within_set,
         are_in_same_set),
    RULE(LIBRARY_TOO_OLD, SYMPTOM_LIBRARY_IN_USE, is_older_than_compiler, explain_old_linker),
    RULE(TWO_RUNTIMES, SYMPTOM_MESSAGE, opens_two_runtimes, explain_two_runtimes),
    {0},
};
