/* What the packages' own records say is wrong. */
#include "diagnose/rules.h"
#include "knowledge/wheels.h"

#define ANY_FILE (SYMPTOM_NOT_FOUND | SYMPTOM_BAD_FILE | SYMPTOM_UNDEFINED | SYMPTOM_PACKAGE_FILE)

static const struct library *collided_file(const struct symptom *symptom)
{
    if (symptom->fault && comes_with_driver(symptom->subject))
        return NULL;
    if (symptom->fault && has_colliding_owners(symptom->fault->requester) && !better_copy(symptom))
        return symptom->fault->requester;
    if (has_colliding_owners(symptom->file))
        return symptom->file;
    /* A file that only one of them has is stranded among the other's. */
    const struct package *owner =
        symptom->kind == SYMPTOM_LIBRARY_IN_USE ? FIRST(symptom->file->owners) : NULL;
    return owner ? FIND(other, symptom->group->libraries,
                        has_colliding_owners(other) &&
                            ANY(each, other->owners, equal(each->name, owner->name)))
                 : NULL;
}

static bool involves_collision(const struct symptom *symptom)
{
    return collided_file(symptom) != NULL;
}

/* The same whichever of them wrote the file last. */
static const char *owners_text(const struct library *library)
{
    string_list owners = {0};
    EACH (owner, library->owners)
        PUSH(owners, format("%s %s", owner->name, owner->version));
    SORT(owners, compare_strings);
    return join_prose(owners);
}

static bool involve_same_packages(const struct symptom *first, const struct symptom *other)
{
    return equal(owners_text(collided_file(first)), owners_text(collided_file(other)));
}

static const struct dependency *need_on(const struct process_group *group,
                                        const struct package *package, bool is_optional)
{
    dependency_list needs = dependencies_in(group->python);
    return FIND(need, needs,
                equal(need->name, normal_package_name(package->name)) &&
                    need->is_optional == is_optional && framework_of_package(group, need->by));
}

/* The one that a framework pins; or else takes; or that is for the CUDA in use, or has CUDA. */
static const struct package *package_to_keep(const struct process_group *group,
                                             const struct library *library)
{
    const char *cuda = version_fields(cuda_of_stack(group), 1);
    const struct package *best = NULL;
    int best_claim = -1;
    EACH (owner, library->owners) {
        int claim =
            4 * (need_on(group, owner, false) != NULL) + 2 * (need_on(group, owner, true) != NULL) +
            ((cuda && equal(cuda_in_name(owner->name), cuda)) || ends_with(owner->name, "-gpu"));
        if (claim > best_claim ||
            (claim == best_claim && compare_strings(owner->name, best->name) > 0))
            best = owner, best_claim = claim;
    }
    return best;
}

/* A framework that needs the other wheel must move to the CUDA of the one that stays. */
static void move_losers(struct finding *finding, const struct library *library,
                        const struct package *kept, struct fix *fix)
{
    const struct process_group *group = finding->group;
    EACH (owner, library->owners) {
        const struct dependency *need = need_on(group, owner, true);
        const struct framework *loser = need ? framework_of_package(group, need->by) : NULL;
        if (owner == kept || !loser || !cuda_major_in_name(kept->name) ||
            leading_number(loser->cuda) == cuda_major_in_name(kept->name))
            continue;
        const struct framework_build *build = fitting_build(
            group, loser, (struct build_constraints){.cuda_major = cuda_major_in_name(kept->name)});
        add_evidence(
            finding, "needs", "%s uses %s, so it %s", distribution_text(need->by), owner->name,
            build ? format("changes to %s", build_text(build)) : "needs an environment of its own");
        if (build && fix)
            merge_package_change(&fix->packages, &switch_build_fix(group, loser, build)->packages);
    }
}

static void explain_collision(struct finding *finding, const struct symptom *symptom)
{
    const struct process_group *group = finding->group;
    const struct library *library = collided_file(symptom);
    const struct package *kept = package_to_keep(group, library);
    const struct dependency *pin = need_on(group, kept, false);
    finding->culprit = library->path;
    finding->merge_key = collides_across_majors(kept->name) ? "two CUDAs" : owners_text(library);
    headline(finding, "%s install the same files, and one has overwritten the other",
             owners_text(library));
    add_evidence(finding, "file", "%s", library->path);
    struct fix *fix = reinstall_fix(group, library, kept);
    if (fix && pin) {
        fix->packages.keeps = framework_of_package(group, pin->by)->title;
        if (has_wrong_version(pin))
            fix->packages.reinstall.items[0] = specification_of(pin);
    }
    for (size_t i = 0; fix && kept->manager == MANAGER_PIP && i < library->owners.count; i++)
        add_unique(&fix->packages.remove, library->owners.items[i]->name);
    move_losers(finding, library, kept, fix);
    advise(finding, fix,
           "uninstall all of them, then install only %s; removing one alone deletes the other's "
           "files",
           kept->name);
}

static const struct library *damaged_file(const struct symptom *symptom)
{
    EACH (library, symptom->group->inconsistent_files)
        if (symptom->kind == SYMPTOM_NOT_FOUND && library->state != FILE_OK &&
            library->owners.count && equal(library->name, base_name(symptom->subject)))
            return library;
    bool differs =
        symptom->kind == SYMPTOM_PACKAGE_FILE || differs_from_package_record(symptom->file);
    return differs && !has_colliding_owners(symptom->file) ? symptom->file : NULL;
}

static bool involves_damage(const struct symptom *symptom)
{
    return damaged_file(symptom) != NULL;
}

static bool involve_same_package(const struct symptom *first, const struct symptom *other)
{
    return equal(package_text(damaged_file(first)), package_text(damaged_file(other)));
}

static void explain_damage(struct finding *finding, const struct symptom *symptom)
{
    const struct library *library = damaged_file(symptom);
    const struct package *owner = library->owners.items[0];
    finding->culprit = library->path;
    /* Their directory is deleted as a whole. */
    bool is_one_of_many =
        is_gone(library) && is_nvidia_wheel(owner->name) && owner->manager == MANAGER_PIP;
    finding->merge_key = is_one_of_many ? "NVIDIA's wheels" : package_text(library);
    headline(finding, "%s is damaged: its %s %s", package_text(library), library->name,
             is_gone(library) ? "is gone" : "is not the file that it installed");
    add_evidence(finding, "file", "%s", library->path);
    if (is_gone(library))
        add_evidence(
            finding, "why",
            "the package still lists the file; uninstalling another package that shared it has "
            "this effect");
    else
        add_evidence(finding, "why", "it has %ld bytes, and the package lists %ld%s", library->size,
                     owner->listed_size, if_known("; ", library->detail, ""));
    struct fix *fix = reinstall_fix(finding->group, library, owner);
    advise(finding, fix, "reinstall %s%s", owner->name, fix ? "" : ", from where it came");
}

const struct rule package_files_rules[] = {
    RULE(PACKAGE_COLLISION, ANY_FILE | SYMPTOM_LIBRARY_IN_USE, involves_collision,
         explain_collision, involve_same_packages),
    RULE(PACKAGE_DAMAGED, ANY_FILE, involves_damage, explain_damage, involve_same_package),
    {0},
};
