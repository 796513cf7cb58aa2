/* Packages disagree on a version, or on CUDA. */
#include "base/versions.h"
#include "diagnose/rules.h"
#include "knowledge/wheels.h"
#include "query/conflicts.h"

#define ANY_SIGN                                                                                   \
    (SYMPTOM_NOT_FOUND | SYMPTOM_UNDEFINED | SYMPTOM_LIBRARY_IN_USE | SYMPTOM_REQUIREMENT)
#define MOST_NEEDS_SHOWN 4

static bool has_conflict(const struct symptom *symptom)
{
    return symptom->conflict != NULL;
}

/* All that disagree with one framework are one cause, and so is all that one package lacks. */
static const struct distribution *centre_of(const struct dependency *need)
{
    return is_dependency_on_framework(need) ? need->installed : need->by;
}

static bool have_one_centre(const struct dependency *left, const struct dependency *right)
{
    return is_dependency_on_framework(left) == is_dependency_on_framework(right) &&
           are_in_same_framework(centre_of(left), centre_of(right));
}

static bool are_of_one_conflict(const struct symptom *first, const struct symptom *other)
{
    return have_one_centre(first->conflict->need, other->conflict->need);
}

/* The finding's own, and the others that one command must meet with them. */
static dependency_list unmet_needs(const struct finding *finding, const struct dependency *first)
{
    dependency_list unmet = LIST_OF(dependency_list, first),
                    all = dependencies_in(finding->group->python);
    EACH (need, all) {
        bool is_seen = ANY(symptom, finding->symptoms, symptom->conflict->need == need);
        if (have_one_centre(first, need) &&
            (is_seen || (conflict_in(finding->group, need) &&
                         (!need->is_optional || framework_with_package(need->name)))) &&
            !ANY(known, unmet, known->by == need->by && equal(known->name, need->name)))
            PUSH(unmet, need);
    }
    return unmet;
}

static const char *wanted_text(const struct dependency *need)
{
    const struct cuda_library *library = library_packaged_as(need->name);
    const char *floor = lower_bound_of(need->specifier), *pin = pin_of(need->specifier);
    bool is_near = has_wrong_version(need) &&
                   equal(version_fields(floor, 2), version_fields(need->installed->version, 2));
    if (library && library->is_packaged_by_soname && floor && !is_near)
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

static void say_need_of(struct finding *finding, const struct dependency *need)
{
    add_evidence(finding, "pin", "%s asks for %s; %s is installed", distribution_text(need->by),
                 specification_of(need), need->installed->version);
}

static const char *lead_in(const struct finding *finding)
{
    return finding->fixes.count ? "or " : "";
}

static void advise_switch(struct finding *finding, const struct framework *framework,
                          const struct framework_build *build, const char *reason)
{
    if (build)
        advise(finding, switch_build_fix(finding->group, framework, build), "%sinstall %s, %s",
               lead_in(finding), build_text(build), reason);
}

/* One of the two moves to a release that can live with the other; up rather than down. */
static void advise_ways_out(struct finding *finding, const struct conflict *conflict)
{
    const struct distribution *sides[] = {conflict->need->by, conflict->blocker->by};
    const struct framework *frameworks[] = {framework_of_package(finding->group, sides[0]),
                                            framework_of_package(finding->group, sides[1])};
    bool is_over_cuda = frameworks[0] && frameworks[1] &&
                        leading_number(frameworks[0]->cuda) != leading_number(frameworks[1]->cuda);
    if (is_over_cuda && !advise_build_for_shared_cuda(finding, frameworks[0]))
        advise_build_for_shared_cuda(finding, frameworks[1]);
    bool is_over_cudnn = !is_over_cuda && starts_with(conflict->need->name, "nvidia-cudnn");
    for (int step = 1; is_over_cudnn && step >= -1; step -= 2) {
        for (size_t i = 0; i < COUNT(sides); i++) {
            const struct framework *framework = frameworks[i];
            struct build_constraints wanted = {.cuda_major =
                                                   framework ? leading_number(framework->cuda) : 0,
                                               .is_nearest = true,
                                               .needs_usual_index = true};
            const struct framework_build *build =
                framework ? fitting_build(finding->group, framework, wanted) : NULL;
            if (build && compare_package_versions(build->version, framework->version) == step)
                advise_switch(
                    finding, framework, build,
                    format("which can share its cuDNN with %s", distribution_text(sides[1 - i])));
        }
    }
    advise(finding, NULL, "%sgive %s and %s an environment each", lead_in(finding),
           distribution_text(sides[0]), distribution_text(sides[1]));
}

/* A companion has a release for each of the framework's. Anything else chose its framework, which
 * then goes back if the others allow. */
static void advise_aligning(struct finding *finding, const struct conflict *conflict,
                            dependency_list stale)
{
    const struct process_group *group = finding->group;
    const struct framework *framework = framework_of_package(group, conflict->need->installed);
    const struct dependency *chooser = FIND(need, stale, !is_companion(need->by->name));
    if (!framework) {
        advise_restoring(finding, stale);
        return;
    }
    if (chooser) {
        struct build_constraints wanted = {pin_of(chooser->specifier),
                                           leading_number(conflict->built_for), .is_nearest = true};
        if (!wanted.version && conflict->is_of_cuda)
            wanted.version = public_version(framework->version);
        advise_switch(finding, framework, fitting_build(group, framework, wanted),
                      format("which %s is built for", distribution_text(chooser->by)));
    }
    string_list names = {0};
    EACH (need, stale)
        add_unique(&names, need->by->name);
    /* A build for another CUDA meets every pin, so only a later release can differ. */
    const struct dependency *content =
        FIND(need, stale, !has_wrong_version(need) && !has_tagged_builds(need->by->name));
    if (content && !pin_of(content->specifier) && content->by->origin == ORIGIN_INDEX &&
        stale.count == 1 && leading_number(conflict->built_for) < leading_number(framework->cuda)) {
        struct fix *upgrade = match_extensions_fix(group, framework, stale);
        upgrade->packages.install.items[0] =
            format("%s>%s", content->by->name, content->by->version);
        advise(finding, upgrade, "%supgrade %s; a later release may have a build for CUDA %d",
               lead_in(finding), content->by->name, leading_number(framework->cuda));
        return;
    }
    bool can_follow = !content && !ANY(need, stale, need->by->origin == ORIGIN_URL);
    advise(finding, can_follow ? match_extensions_fix(group, framework, stale) : NULL,
           "%sinstall the %s that %s made for %s%s", lead_in(finding), join_prose(names),
           names.count > 1 ? "are" : "is", distribution_text(conflict->need->installed),
           conflict->is_of_cuda ? format(" and CUDA %s", framework->cuda) : "");
}

static void explain_conflict(struct finding *finding, const struct symptom *first)
{
    const struct symptom *gravest = FIND(each, finding->symptoms, each->impact == finding->impact),
                         *blocked = FIND(each, finding->symptoms, each->conflict->blocker);
    const struct conflict *conflict = (gravest ? gravest : first)->conflict;
    const struct dependency *need = conflict->need;
    dependency_list unmet = unmet_needs(finding, need);
    const struct framework *centre = framework_of_package(finding->group, centre_of(need));
    finding->merge_key =
        format("%s %d", centre ? centre->title : distribution_text(centre_of(need)),
               is_dependency_on_framework(need));
    write_headline(finding, conflict);
    if (first->file)
        show_provider(finding, first);
    if (first->fault && is_dependency_on_framework(need))
        finding->culprit = first->fault->requester->path;
    for (size_t i = 0; i < unmet.count && i < MOST_NEEDS_SHOWN; i++)
        if (has_wrong_version(unmet.items[i]) &&
            CONTAINS(*finding->group->python->needs, unmet.items[i]))
            say_need_of(finding, unmet.items[i]);
    if (unmet.count > MOST_NEEDS_SHOWN)
        add_evidence(finding, "pin", "and %zu more", unmet.count - MOST_NEEDS_SHOWN);

    if (is_dependency_on_framework(need) && !is_conda_record(need->by)) {
        advise_aligning(finding, conflict, unmet);
    } else if (blocked) {
        finding->merge_key = blocked->conflict->need->name; /* the same from either side */
        say_need_of(finding, blocked->conflict->blocker);
        advise_ways_out(finding, blocked->conflict);
    } else {
        advise_restoring(finding, unmet);
    }
}

const struct rule version_conflict_rules[] = {
    RULE(VERSION_CONFLICT, ANY_SIGN, has_conflict, explain_conflict, are_of_one_conflict),
    {0},
};
