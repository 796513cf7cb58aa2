/* Installed packages disagree about a version, or were built for different CUDA releases. */
#include "diagnose/rules.h"
#include "query/conflicts.h"

#define CONFLICT_SYMPTOMS                                                                          \
    (SYMPTOM_NOT_FOUND | SYMPTOM_UNDEFINED | SYMPTOM_LIBRARY_IN_USE | SYMPTOM_REQUIREMENT |        \
     SYMPTOM_PYTHON)
#define MOST_NEEDS_SHOWN 4

static bool has_conflict(const struct symptom *symptom)
{
    return symptom->conflict != NULL;
}

/* The package that conflicts are grouped by: the framework that extensions depend on, or else the
 * package whose dependencies are unmet. */
static const struct distribution *main_package_of(const struct dependency *need)
{
    return is_dependency_on_framework(need) ? need->installed : need->by;
}

static bool have_same_main_package(const struct dependency *left, const struct dependency *right)
{
    return is_dependency_on_framework(left) == is_dependency_on_framework(right) &&
           are_in_same_framework(main_package_of(left), main_package_of(right));
}

static bool are_in_same_conflict(const struct symptom *first, const struct symptom *other)
{
    return have_same_main_package(first->conflict->need, other->conflict->need);
}

/* `first`, and its main package's other unmet dependencies, which one command must meet. */
static dependency_list unmet_dependencies(const struct finding *finding,
                                          const struct dependency *first)
{
    dependency_list unmet = LIST_OF(dependency_list, first);
    EACH (need, dependencies_in(finding->group->python)) {
        bool is_seen = ANY(symptom, finding->symptoms,
                           symptom->conflict->need == need ||
                               (symptom->audit && need->by == first->by && !need->is_optional &&
                                has_wrong_version(need) && !library_packaged_as(need->name)));
        if (have_same_main_package(first, need) &&
            (is_seen || (conflict_in(finding->group, need) &&
                         (!need->is_optional || framework_with_package(need->name)))) &&
            !ANY(known, unmet, known->by == need->by && equal(known->name, need->name)))
            PUSH(unmet, need);
    }
    return unmet;
}

/* "is built for cuDNN 9.1", "is built for torch 2.5.1" or "needs numpy<2". */
static const char *wanted_text(const struct dependency *need)
{
    const struct cuda_library *library = library_packaged_as(need->name);
    const char *floor = lower_bound_of(need->specifier), *pin = pin_of(need->specifier);
    bool has_same_minor =
        has_wrong_version(need) &&
        equal(version_fields(floor, 2), version_fields(need->installed->version, 2));
    if (library && library->is_packaged_by_soname && floor && !has_same_minor)
        return format("is built for %s %s", library->title, version_fields(floor, 2));
    return pin ? format("is built for %s %s", need->name, pin)
               : format("needs %s%s", need->name, or_else(need->specifier, ""));
}

static void write_headline(struct finding *finding, const struct conflict *conflict)
{
    const struct dependency *need = conflict->need, *blocker = conflict->blocker;
    const char *user = distribution_text(need->by), *wanted = wanted_text(need);
    if (conflict->is_of_cuda)
        headline(finding, "%s is built for %s, and %s for CUDA %s", user,
                 conflict->built_for ? format("CUDA %s", conflict->built_for) : "the CPU alone",
                 distribution_text(need->installed),
                 framework_of_package(finding->group, need->installed)->cuda);
    else if (blocker && !is_dependency_on_framework(need))
        headline(finding, "%s %s, and %s %s; one environment cannot hold both", user, wanted,
                 distribution_text(blocker->by), wanted_text(blocker));
    else
        headline(finding, "%s %s, and %s is installed", user, wanted,
                 contains(wanted, need->name) ? need->installed->version
                                              : distribution_text(need->installed));
}

static void advise_switch(struct finding *finding, const struct framework *framework,
                          const struct framework_build *build, const char *reason)
{
    if (build)
        advise(finding, switch_build_fix(finding->group, framework, build), "%sinstall %s, %s",
               or_prefix(finding), plan_text(finding->group, framework, build), reason);
}

enum direction { DOWNGRADE = -1, UPGRADE = 1 };

static void advise_shared_cudnn(struct finding *finding, const struct framework *framework,
                                const struct distribution *other, enum direction direction)
{
    if (!framework)
        return;
    struct build_constraints wanted = {.cuda_major = leading_number(framework->cuda),
                                       .is_nearest = true,
                                       .needs_usual_index = true};
    const struct framework_build *build = fitting_build(finding->group, framework, wanted);
    if (build && compare_package_versions(build->version, framework->version) == direction)
        advise_switch(finding, framework, build,
                      format("which can share its cuDNN with %s", distribution_text(other)));
}

/* Two packages need versions that cannot both be installed. Suggests moving one of them to a
 * compatible release, an upgrade before a downgrade, and then separate environments. */
static void advise_compatible_release(struct finding *finding, const struct conflict *conflict,
                                      dependency_list unmet)
{
    const struct distribution *sides[] = {conflict->need->by, conflict->blocker->by};
    const struct framework *frameworks[] = {framework_of_package(finding->group, sides[0]),
                                            framework_of_package(finding->group, sides[1])};
    bool is_over_nvidia_wheel = is_nvidia_wheel(conflict->need->name);
    bool is_over_cuda = is_over_nvidia_wheel && frameworks[0] && frameworks[1] &&
                        leading_number(frameworks[0]->cuda) != leading_number(frameworks[1]->cuda);
    if (is_over_cuda && !advise_build_for_shared_cuda(finding, frameworks[0]))
        advise_build_for_shared_cuda(finding, frameworks[1]);
    if (!is_over_cuda && starts_with(conflict->need->name, "nvidia-cudnn")) {
        advise_shared_cudnn(finding, frameworks[0], sides[1], UPGRADE);
        advise_shared_cudnn(finding, frameworks[1], sides[0], UPGRADE);
        advise_shared_cudnn(finding, frameworks[0], sides[1], DOWNGRADE);
        advise_shared_cudnn(finding, frameworks[1], sides[0], DOWNGRADE);
    }
    /* The plan names the other package too, so that the installer picks a release that agrees. */
    if (!is_over_nvidia_wheel && !is_conda_record(sides[0]) && sides[1]->origin <= ORIGIN_SOURCE) {
        advise_restoring(finding, unmet);
        struct fix *fix = LAST(finding->fixes);
        if (fix->packages.manager == MANAGER_PIP && sides[0]->origin == ORIGIN_INDEX)
            add_unique(&fix->packages.install, format("%s==%s", sides[0]->name, sides[0]->version));
        fix->summary =
            format("%s, with a release of %s that allows it", fix->summary, sides[1]->name);
    }
    advise(finding, NULL, "%sgive %s and %s separate environments", or_prefix(finding),
           distribution_text(sides[0]), distribution_text(sides[1]));
}

/* Extensions do not match their framework. A companion, such as torchvision, has a release for each
 * release of the framework, so it is changed to match. Any other extension may have no such
 * release, so changing the framework is suggested first. */
static void advise_matching_framework(struct finding *finding, const struct conflict *conflict,
                                      const struct framework *framework, dependency_list stale)
{
    const struct process_group *group = finding->group;
    const struct dependency *independent = FIND(need, stale, !is_companion(need->by->name));
    if (independent) {
        struct build_constraints wanted = {pin_of(independent->specifier),
                                           leading_number(conflict->built_for), .is_nearest = true};
        if (!wanted.version && conflict->is_of_cuda)
            wanted.version = public_version(framework->version);
        else if (!wanted.version)
            wanted.specifier = independent->specifier;
        advise_switch(finding, framework, fitting_build(group, framework, wanted),
                      format("which %s %s", distribution_text(independent->by),
                             wanted.specifier ? "accepts" : "is built for"));
    }
    if (independent && !finding->fixes.count && advise_fitting_release(finding, independent->by))
        return;
    if (independent && finding->fixes.count && is_discontinued(independent->by->name) &&
        !release_for_framework(group, independent->by->name, framework))
        return;
    /* An installer knows nothing of a requirement that only the error states. */
    if (!CONTAINS(dependencies_in(group->python), conflict->need)) {
        if (!finding->fixes.count)
            advise_restoring(finding, stale);
        return;
    }
    string_list names = {0};
    EACH (need, stale)
        add_unique(&names, need->by->name);
    /* This extension's pins are met, but it is built for another CUDA. It has only one build for
     * each release, so only a later release can help. */
    const struct dependency *single_build =
        FIND(need, stale, !has_wrong_version(need) && !has_tagged_builds(need->by->name));
    if (single_build && !pin_of(single_build->specifier) &&
        single_build->by->origin == ORIGIN_INDEX && stale.count == 1 &&
        leading_number(conflict->built_for) < leading_number(framework->cuda)) {
        struct fix *upgrade = match_extensions_fix(group, framework, stale);
        upgrade->packages.install.items[0] =
            format("%s>%s", single_build->by->name, single_build->by->version);
        advise(finding, upgrade, "%supgrade %s; a later release may have a build for CUDA %d",
               or_prefix(finding), single_build->by->name, leading_number(framework->cuda));
        return;
    }
    bool can_reinstall = !single_build && !ANY(need, stale, need->by->origin == ORIGIN_URL);
    advise(finding, can_reinstall ? match_extensions_fix(group, framework, stale) : NULL,
           "%sinstall the %s that %s made for %s%s", or_prefix(finding), join_prose(names),
           names.count > 1 ? "are" : "is", distribution_text(conflict->need->installed),
           conflict->is_of_cuda ? format(" and CUDA %s", framework->cuda) : "");
}

static void explain_conflict(struct finding *finding, const struct symptom *first)
{
    const struct symptom *worst = FIND(each, finding->symptoms, each->impact == finding->impact),
                         *blocked = FIND(each, finding->symptoms, each->conflict->blocker);
    const struct conflict *conflict = (worst ? worst : first)->conflict;
    const struct dependency *need = conflict->need;
    dependency_list unmet = unmet_dependencies(finding, need);
    const struct framework *framework = framework_of_package(finding->group, main_package_of(need));
    finding->merge_key =
        format("%s %d", framework ? framework->title : distribution_text(main_package_of(need)),
               is_dependency_on_framework(need));
    write_headline(finding, conflict);
    show_culprit(finding, "loaded", first->file);
    if (first->fault && is_dependency_on_framework(need))
        finding->culprit = first->fault->requester->path;
    for (size_t i = 0; i < unmet.count && i < MOST_NEEDS_SHOWN; i++)
        if (has_wrong_version(unmet.items[i]) &&
            CONTAINS(*finding->group->python->dependencies, unmet.items[i]))
            show_requirement(finding, unmet.items[i]);
    if (unmet.count > MOST_NEEDS_SHOWN)
        add_evidence(finding, "pin", "and %zu more", unmet.count - MOST_NEEDS_SHOWN);
    if (first->audit && !CONTAINS(*finding->group->python->dependencies, need))
        show_requirement(finding, need);
    if (first->audit && first->audit->is_by_elimination)
        add_evidence(finding, "note", "the error does not name it, but %s has no other fault",
                     need->by->name);

    bool is_extension = is_dependency_on_framework(need) && !is_conda_record(need->by);
    if (is_extension && framework) {
        advise_matching_framework(finding, conflict, framework, unmet);
    } else if (blocked && !is_extension) {
        finding->merge_key = blocked->conflict->need->name; /* the same from either side */
        show_requirement(finding, blocked->conflict->blocker);
        advise_compatible_release(finding, blocked->conflict, unmet);
    } else {
        advise_restoring(finding, unmet);
    }
}

const struct rule version_conflict_rules[] = {
    RULE(VERSION_CONFLICT, CONFLICT_SYMPTOMS, has_conflict, explain_conflict, are_in_same_conflict),
    {0},
};
