/* A package's files are missing, altered or for another machine, or another package overwrote them.
 */
#include "diagnose/rules.h"

#define FILE_SYMPTOMS                                                                              \
    (SYMPTOM_NOT_FOUND | SYMPTOM_BAD_FILE | SYMPTOM_UNDEFINED | SYMPTOM_PACKAGE_FILE |             \
     SYMPTOM_PYTHON)

/* The file that two packages both install and that the symptom may come from, or NULL. */
static const struct library *collided_file(const struct symptom *symptom)
{
    if (symptom->fault && comes_with_driver(symptom->subject))
        return NULL;
    if (symptom->fault && has_colliding_owners(symptom->fault->requester) && !better_copy(symptom))
        return symptom->fault->requester;
    if (has_colliding_owners(symptom->file))
        return symptom->file;
    /* A file that only one of the packages has may be left among the other one's files. */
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

/* Sorted, so that the text is the same whichever package wrote the file last. */
static const char *owners_text(const struct library *library)
{
    string_list owners =
        MAP_TO_STRINGS(owner, library->owners, format("%s %s", owner->name, owner->version));
    SORT(owners, compare_strings);
    return join_prose(owners);
}

static bool involve_same_packages(const struct symptom *first, const struct symptom *other)
{
    return equal(owners_text(collided_file(first)), owners_text(collided_file(other)));
}

/* A framework's dependency on the package, or NULL. */
static const struct dependency *framework_dependency_on(const struct process_group *group,
                                                        const struct package *package,
                                                        bool is_optional)
{
    return FIND(need, dependencies_in(group->python),
                equal(need->name, normal_package_name(package->name)) &&
                    need->is_optional == is_optional && framework_of_package(group, need->by));
}

/* Higher is better: first a package that a framework requires, then one that a framework's extra
 * asks for, then one whose name says that it is for the CUDA in use, and last one for the CPU. */
static int preference_for(const struct process_group *group, const struct package *package)
{
    const char *cuda = or_else(version_fields(cuda_of_stack(group), 1), "[0-9]*");
    if (ends_with(normal_package_name(package->name), "-cpu"))
        return -1;
    return (framework_dependency_on(group, package, false) ? 4 : 0) +
           (framework_dependency_on(group, package, true) ? 2 : 0) +
           (matches_any(package->name, format("*-cu%s *-cuda%sx *-gpu *-gpu-*", cuda, cuda)) ? 1
                                                                                             : 0);
}

static const struct package *package_to_keep(const struct process_group *group,
                                             const struct library *library)
{
    const struct package *best = library->owners.items[0];
    EACH (owner, library->owners) {
        int lead = preference_for(group, owner) - preference_for(group, best);
        lead = lead ?: compare_strings(owner->name, best->name);
        if ((lead ?: compare_package_versions(owner->version, best->version)) > 0)
            best = owner;
    }
    return best;
}

/* A framework whose wheel will be removed must switch to a build for the kept wheel's CUDA. */
static void switch_dependent_frameworks(struct finding *finding, const struct library *library,
                                        const struct package *kept, struct fix *fix)
{
    const struct process_group *group = finding->group;
    struct build_constraints wanted = {.cuda_major = cuda_major_in_name(kept->name)};
    EACH (owner, library->owners) {
        const struct dependency *need = framework_dependency_on(group, owner, true);
        const struct framework *framework = need ? framework_of_package(group, need->by) : NULL;
        if (owner == kept || !framework || !wanted.cuda_major ||
            leading_number(framework->cuda) == wanted.cuda_major)
            continue;
        const struct framework_build *build = fitting_build(group, framework, wanted);
        add_evidence(
            finding, "needs", "%s uses %s, so it %s", distribution_text(need->by), owner->name,
            build ? format("changes to %s", build_text(build)) : "needs an environment of its own");
        if (build && fix)
            merge_package_change(&fix->packages,
                                 &switch_build_fix(group, framework, build)->packages);
    }
}

/* A framework with plug-ins for both CUDAs would still load the one whose wheels are removed. */
static void remove_other_plugins(struct finding *finding, const struct package *kept,
                                 struct fix *fix)
{
    const struct process_group *group = finding->group;
    int major = cuda_major_in_name(kept->name);
    EACH (part, group->python->distributions) {
        int own = cuda_major_in_name(part->name);
        if (major && own && own != major && framework_with_package(part->name) &&
            framework_with_package(part->name)->has_cuda_plugin &&
            ANY(other, group->python->distributions,
                are_in_same_framework(other, part) && cuda_major_in_name(other->name) == major) &&
            add_unique(&fix->packages.remove, part->name))
            add_evidence(finding, "plug-in", "%s is for CUDA %d, and is removed too", part->name,
                         own);
    }
}

static void explain_collision(struct finding *finding, const struct symptom *symptom)
{
    const struct process_group *group = finding->group;
    const struct library *library = collided_file(symptom);
    const struct package *kept = package_to_keep(group, library);
    const struct dependency *pin = framework_dependency_on(group, kept, false);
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
    switch_dependent_frameworks(finding, library, kept, fix);
    if (fix && group->python)
        remove_other_plugins(finding, kept, fix);
    advise(
        finding, fix,
        "uninstall all of them, then install only %s; removing one alone deletes the other's files",
        kept->name);
}

/* The packaged file that is missing or has the wrong size, or NULL. If two packages list a file, a
 * different size is not damage. */
static const struct library *damaged_file(const struct symptom *symptom)
{
    EACH (library, symptom->group->inconsistent_files)
        if (symptom->kind == SYMPTOM_NOT_FOUND && library->state != FILE_OK &&
            library->owners.count && equal(library->name, base_name(symptom->subject)))
            return library;
    bool differs = (symptom->kind & (SYMPTOM_PACKAGE_FILE | SYMPTOM_PYTHON)) ||
                   differs_from_package_record(symptom->file);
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

/* NVIDIA's wheels share a directory, which is often deleted as a whole. */
static bool is_gone_from_nvidia_wheel(const struct library *library)
{
    const struct package *owner = FIRST(library->owners);
    return is_gone(library) && owner && is_nvidia_wheel(owner->name) &&
           owner->manager == MANAGER_PIP;
}

/* The program stopped at the first missing library, and would stop again at the next. */
static void reinstall_other_nvidia_wheels(struct finding *finding, struct fix *fix)
{
    EACH (other, finding->group->inconsistent_files)
        if (is_gone_from_nvidia_wheel(other) && !has_colliding_owners(other))
            add_reinstall(finding, fix,
                          reinstall_fix(finding->group, other, other->owners.items[0]));
}

static void explain_damage(struct finding *finding, const struct symptom *symptom)
{
    const struct library *library = damaged_file(symptom);
    const struct package *owner = library->owners.items[0];
    const char *name = is_library_name(library->name)
                           ? library->name
                           : or_else(after(library->path, "-packages/"), library->path);
    finding->culprit = library->path;
    bool is_in_shared_directory = is_gone_from_nvidia_wheel(library);
    finding->merge_key = is_in_shared_directory ? "NVIDIA's wheels" : package_text(library);
    headline(finding, "%s is damaged: its %s %s", package_text(library), name,
             is_gone(library) ? "is gone" : "is not the file that it installed");
    add_evidence(finding, "file", "%s", library->path);
    if (is_gone(library))
        add_evidence(finding, "why",
                     "the package still lists the file; this happens when another package that "
                     "shared it is uninstalled");
    else
        add_evidence(finding, "why", "it has %ld bytes, and the package lists %ld%s", library->size,
                     owner->listed_size, if_known("; ", library->detail, ""));
    struct fix *fix = reinstall_fix(finding->group, library, owner);
    if (is_in_shared_directory)
        reinstall_other_nvidia_wheels(finding, fix);
    advise(finding, fix, "reinstall %s%s", owner->name, fix ? "" : " from its original source");
}

static bool is_for_other_platform(const struct symptom *symptom)
{
    return symptom->audit->for_other_platform != NULL;
}

static void explain_other_platform(struct finding *finding, const struct symptom *symptom)
{
    const struct distribution *package = symptom->audit->for_other_platform;
    finding->merge_key = package->name;
    headline(finding, "%s is built for %s, and this machine cannot load its extensions",
             distribution_text(package), package->other_platform);
    struct fix *fix = pip_fix((string_list){0});
    PUSH(fix->packages.reinstall, format("%s==%s", package->name, package->version));
    advise(finding, fix, "reinstall %s on this machine", package->name);
}

static bool is_half_installed(const struct symptom *symptom)
{
    return symptom->audit->half_installed != NULL;
}

static void explain_half_installed(struct finding *finding, const struct symptom *symptom)
{
    const struct module_copy *copy = symptom->audit->half_installed;
    finding->merge_key = copy->path;
    headline(finding, "%s is only partly installed: it lacks %s, and no package lists its files",
             copy->name, symptom->audit->failure->lookup->module);
    add_evidence(finding, "found", "%s", copy->path);
    advise(finding, NULL,
           "install %s again, in the same way; an install or uninstall was probably interrupted",
           copy->name);
}

const struct rule package_files_rules[] = {
    RULE(PACKAGE_DAMAGED, SYMPTOM_PYTHON, is_half_installed, explain_half_installed),
    RULE(WRONG_ARCHITECTURE, SYMPTOM_PYTHON, is_for_other_platform, explain_other_platform),
    RULE(PACKAGE_COLLISION, FILE_SYMPTOMS | SYMPTOM_LIBRARY_IN_USE, involves_collision,
         explain_collision, involve_same_packages),
    RULE(PACKAGE_DAMAGED, FILE_SYMPTOMS, involves_damage, explain_damage, involve_same_package),
    {0},
};
