/* Files that are released as a set, such as cuBLAS and cuBLASLt, come from different releases. */
#include "diagnose/rules.h"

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

/* A wheel's private copy, with a hash in its name, belongs to no set. */
static const char *set_of(const struct library *library)
{
    const struct cuda_library *kind = cuda_library_named(library->name);
    if (!kind || !kind->set ||
        !starts_with(library->name, format("%s.", library_stem(library->name))))
        return NULL;
    return format("%s %s", kind->set,
                  version_fields(library_suffix(or_else(library->soname, library->name)), 1));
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

static bool are_of_one_set(const struct symptom *first, const struct symptom *other)
{
    return equal(cuda_library_named(first->subject)->set, cuda_library_named(other->subject)->set);
}

static const struct library *rival_matching(const struct library *odd, const struct library *model)
{
    return FIND(rival, odd->later_copies,
                (rival->version && compare_releases(rival, model) == 0) ||
                    equal(directory_of(rival->path), directory_of(model->path)));
}

static void advise_one_set(struct finding *finding, const struct library *model)
{
    advise(finding, reinstall_fix(finding->group, model, FIRST(model->owners)),
           "keep one complete set of %s, from one package, and remove the other files",
           cuda_library_named(model->name)->set);
}

static void explain_mixed_set(struct finding *finding, const struct symptom *symptom)
{
    const struct library *first = symptom->file, *second = part_of_other_release(symptom);
    bool is_first_odd = (first->rule == SEARCH_PRELOAD) != (second->rule == SEARCH_PRELOAD)
                            ? first->rule == SEARCH_PRELOAD
                            : !rival_matching(second, first) && rival_matching(first, second);
    const struct library *odd = is_first_odd ? first : second,
                         *model = is_first_odd ? second : first,
                         *better = rival_matching(odd, model);
    finding->library = odd->name;
    finding->libraries = split(odd->name, "");
    finding->needed_by = odd->needed_by;
    finding->culprit = odd->path;
    headline(finding, "%s is a mix of two releases: %s is %s, and %s from %s is %s",
             cuda_library_named(odd->name)->set, model->name, model->version, odd->name,
             directory_of(odd->path), odd->version);
    show_file(finding, "loaded", model);
    show_file(finding, "loaded", odd);
    add_evidence(finding, "why", "%s came through %s", odd->name,
                 rule_text(odd->rule, odd->entry, odd->needed_by));
    /* A file that is opened by its path comes in beside the better one, whatever the search. */
    if (better && !(odd->rule == SEARCH_EXPLICIT_PATH && library_at(symptom->group, better->path)))
        offer_better(finding, odd, better);
    else if (odd->rule == SEARCH_PRELOAD)
        propose_dropping(finding, odd);
    else
        advise_one_set(finding, model);
}

static bool fails_within_set(const struct symptom *symptom)
{
    const struct cuda_library *user = cuda_library_named(symptom->fault->requester->name),
                              *used = cuda_library_named(symptom->subject);
    return symptom->file && user && used && user->set && equal(user->set, used->set) &&
           !is_shadowed(symptom) && !is_soname_taken(symptom);
}

static void explain_failure_within_set(struct finding *finding, const struct symptom *symptom)
{
    headline(finding, "%s and %s are from different releases of %s",
             symptom->fault->requester->name, symptom->subject,
             cuda_library_named(symptom->subject)->set);
    show_provider(finding, symptom);
    offer_better(finding, symptom->file, better_copy(symptom));
    advise_one_set(finding, symptom->fault->requester);
}

const struct rule mixed_releases_rules[] = {
    RULE(MIXED_FAMILY, SYMPTOM_LIBRARY_IN_USE, is_in_mixed_set, explain_mixed_set, are_of_one_set),
    RULE(MIXED_FAMILY, SYMPTOM_UNDEFINED, fails_within_set, explain_failure_within_set,
         are_of_one_set),
    {0},
};
