/* The symptoms in the installed packages. */
#include "diagnose/symptoms/sources.h"

#include "base/demangle.h"
#include "diagnose/impact/by_itself.h"
#include "knowledge/extensions.h"
#include "knowledge/wheels.h"
#include "query/conflicts.h"
#include "query/copies.h"
#include "query/packages.h"

static bool is_inconsistent(const struct library *file)
{
    return has_colliding_owners(file) || (is_gone(file) && file->owners.count) ||
           differs_from_package_record(file);
}

/* xgboost-cpu and xgboost install the same files, as do paddlepaddle and paddlepaddle-gpu, and the
 * CPU build's may be the ones in place. */
static bool is_shared_with_cpu_build(const struct library *file)
{
    return has_colliding_owners(file) &&
           ANY(owner, file->owners, matches_any(normal_package_name(owner->name), "*-cpu *-gpu"));
}

void add_package_files(struct group_symptoms *found)
{
    EACH (library, found->group->inconsistent_files)
        if (is_inconsistent(library))
            add_symptom(found, (struct symptom){SYMPTOM_PACKAGE_FILE, .file = library});
    EACH (library, found->group->libraries)
        if (!found->group->is_audit && is_inconsistent(library) &&
            (is_cuda_library(library->name) || framework_owning_path(library->path) ||
             is_shared_with_cpu_build(library)))
            add_symptom(found, (struct symptom){SYMPTOM_PACKAGE_FILE, .file = library});
}

void add_cpu_builds(struct group_symptoms *found)
{
    if (!found->group->python)
        return;
    EACH (framework, found->group->python->frameworks)
        if (framework->is_used && is_cpu_only(framework))
            add_symptom(found, (struct symptom){SYMPTOM_CPU_BUILD, .framework = framework});
}

/* An extension lacks a library or a symbol of its framework's. That is a conflict if the extension
 * declares another release of the framework, or asks for a library of another CUDA major. */
static const struct conflict *conflict_with_framework(const struct symptom *symptom,
                                                      const struct dependency *need)
{
    const struct framework *framework = framework_of_package(symptom->group, need->installed);
    bool is_frameworks =
        is_about_framework_library(symptom) || framework_with_symbol(symptom->fault->symbol);
    if (!framework || (!is_frameworks && !is_cuda_library(symptom->subject)))
        return NULL;
    const struct conflict *declared = conflict_in(symptom->group, need);
    if (declared && impact_of_conflict(declared).level > IMPACT_MINOR)
        return declared;
    int major = symptom->kind == SYMPTOM_NOT_FOUND ? cuda_major_of(symptom->subject) : 0;
    bool is_for_other_cuda = major && framework->cuda && major != leading_number(framework->cuda) &&
                             !need->is_optional &&
                             !framework_of_package(symptom->group, need->by) &&
                             (is_companion(need->by->name) || !better_copy(symptom));
    return is_for_other_cuda
               ? NEW(struct conflict, need, .is_of_cuda = true, .built_for = format("%d", major))
               : NULL;
}

/* The wheel that has the missing library cannot be installed, since another package pins it. */
static const struct conflict *conflict_over_soname(const struct symptom *symptom,
                                                   const struct distribution *user)
{
    const struct framework *framework = framework_of_package(symptom->group, user);
    const char *wheel =
        framework ? wheel_for(symptom->subject, leading_number(framework->cuda)) : NULL;
    const struct dependency *need =
        wheel ? dependency_on(symptom->group, user, wheel, false) : NULL;
    return need && has_wrong_version(need) && conflicting_dependency(symptom->group, need) &&
                   !better_copy(symptom)
               ? version_conflict(symptom->group, need)
               : NULL;
}

/* Packages that are released together pin each other, and the files of two releases do not link.
 * If `user`, or a part of its framework, is the one that was changed, that pin comes first. A
 * pin with extras also installs the libraries that are missing. */
static const struct dependency *pin_between(const struct symptom *symptom,
                                            const struct distribution *user,
                                            const struct distribution *provider)
{
    dependency_list broken = FILTER(need, dependencies_in(symptom->group->python),
                                    has_wrong_version(need) && !is_dependency_on_framework(need) &&
                                        !library_packaged_as(need->name));
    const struct dependency *on_provider = FIND(
        need, broken,
        (symptom->kind & SYMPTOM_UNDEFINED) && need->by == user && need->installed == provider);
    bool lacks_own_symbol =
        symptom->kind == SYMPTOM_NO_SYMBOL && !is_cuda_library(symptom->subject);
    return FIND(need, broken,
                ((on_provider || lacks_own_symbol) && need->installed == user &&
                 !need->is_optional) ||
                    ((need->extras || (symptom->kind & SYMPTOM_UNDEFINED)) &&
                     are_in_same_framework(need->installed, user) &&
                     are_in_same_framework(need->by, user)))
               ?: on_provider;
}

/* The conflict that accounts for a failed load, or NULL. `user` is the package whose file failed to
 * load, and `provider` the one whose library lacked a symbol. */
static const struct conflict *conflict_behind_load(const struct symptom *symptom)
{
    const struct process_group *group = symptom->group;
    const struct distribution *user = distribution_owning(group, symptom->fault->requester),
                              *provider = distribution_owning(group, symptom->file);
    const struct cuda_library *wanted = cuda_library_named(symptom->subject);
    const struct conflict *conflict = NULL;
    dependency_list needs = dependencies_in(group->python);
    EACH (need, needs) {
        if (need->by == user && is_dependency_on_framework(need) &&
            (conflict = conflict_with_framework(symptom, need)))
            return conflict;
        const struct cuda_library *packaged = library_packaged_as(need->name);
        if (!wanted || !packaged || !has_wrong_version(need))
            continue;
        if (symptom->kind == SYMPTOM_NOT_FOUND
                ? are_in_same_framework(need->by, user) && equal(packaged->pip, wanted->pip)
                : need->installed == provider && is_behind(need))
            return version_conflict(group, need);
    }
    const struct dependency *pin = pin_between(symptom, user, provider);
    if (pin)
        return version_conflict(group, pin);
    if (symptom->kind == SYMPTOM_NOT_FOUND)
        return conflict_over_soname(symptom, user);
    /* One NVIDIA wheel was upgraded alone, and now needs more of another than that has. */
    const struct dependency *ahead =
        FIND(need, needs,
             provider && need->installed == user && has_wrong_version(need) &&
                 library_packaged_as(need->name) && !is_behind(need));
    return ahead ? version_conflict(group, ahead) : NULL;
}

/* A library that loaded is from an older wheel than the framework in use asks for. */
static const struct conflict *conflict_behind_file(const struct symptom *symptom)
{
    const struct process_group *group = symptom->group;
    const struct distribution *owner = distribution_owning(group, symptom->file);
    const struct dependency *unmet =
        FIND(need, dependencies_in(group->python),
             need->installed == owner && is_behind(need) && library_packaged_as(need->name) &&
                 is_framework_loaded(group, framework_of_package(group, need->by)));
    return unmet ? version_conflict(group, unmet) : NULL;
}

void add_conflicts(struct group_symptoms *found)
{
    EACH (symptom, found->list) {
        if (comes_with_driver(symptom->subject) || symptom->files_not_inspected)
            continue;
        if (symptom->kind & (SYMPTOM_NOT_FOUND | SYMPTOM_UNDEFINED))
            symptom->conflict = conflict_behind_load(symptom);
        else if (symptom->kind == SYMPTOM_LIBRARY_IN_USE)
            symptom->conflict = conflict_behind_file(symptom);
    }
    /* An import may fail on a conflict before it loads any file, so each one is a symptom too. */
    EACH (need, dependencies_in(found->group->python)) {
        const struct conflict *conflict = has_wrong_version(need)
                                              ? version_conflict(found->group, need)
                                              : conflict_in(found->group, need);
        if (!conflict || (need->is_optional && !framework_with_package(need->name)))
            continue;
        const struct cuda_library *library = library_packaged_as(need->name);
        add_symptom(found, (struct symptom){SYMPTOM_REQUIREMENT,
                                            .subject = library ? usual_name_of(library) : NULL,
                                            .may_be_fine = true, .conflict = conflict});
    }
}
