#include "diagnose/symptoms/from_packages.h"

#include "base/demangle.h"
#include "base/versions.h"
#include "knowledge/framework_builds.h"
#include "knowledge/wheels.h"
#include "query/copies.h"
#include "query/driver_errors.h"
#include "query/packages.h"
#include "query/process.h"

bool is_behind(const struct dependency *need)
{
    return need->installed &&
           compare_package_versions(need->installed->version, lower_bound_of(need->tolerance)) < 0;
}

static bool differs_within(const struct dependency *need, int fields)
{
    return compare_versions(version_fields(need->installed->version, fields),
                            version_fields(lower_bound_of(need->tolerance), fields)) != 0;
}

static bool bears_on_cuda(const struct dependency *need)
{
    /* conda's cuda-version only repeats what the libraries' own versions say. */
    return is_stack_package(need->name) && !equal(need->name, "cuda-version") &&
           (is_stack_package(need->by->name) || need->by->has_libraries);
}

static const struct conflict *broken(const struct process_group *group,
                                     const struct dependency *need)
{
    return NEW(struct conflict, need, .blocker = conflicting_dependency(group, need));
}

/* torchvision refuses a torch of another CUDA major; a torchaudio that pins its torch, one of
 * another minor release too. */
static const struct conflict *other_build(const struct process_group *group,
                                          const struct dependency *need)
{
    const struct framework *framework = framework_of_package(group, need->installed);
    const char *tag = need->by->build_tag, *cuda = cuda_in_name(tag);
    if (!is_dependency_on_framework(need) || !has_tagged_builds(need->by->name) || !framework ||
        !framework->cuda || (!cuda && !equal(tag, "cpu")))
        return NULL;
    int fields = equal(need->by->name, "torchaudio") && pin_of(need->specifier) ? 2 : 1;
    bool agrees = equal(version_fields(cuda, fields), version_fields(framework->cuda, fields));
    return agrees ? NULL : NEW(struct conflict, need, .is_of_cuda = true, .built_for = cuda);
}

const struct conflict *conflict_in(const struct process_group *group, const struct dependency *need)
{
    if (!need->installed || !bears_on_cuda(need))
        return NULL;
    return has_wrong_version(need) ? broken(group, need) : other_build(group, need);
}

/* IMPACT_MAYBE_FATAL where the package that has the need is sure to fail. */
static enum impact_level gravity_of(const struct conflict *conflict)
{
    const struct dependency *need = conflict->need;
    if (conflict->is_of_cuda)
        return conflict->built_for ? IMPACT_MAYBE_FATAL : IMPACT_SURVIVED;
    if (!bears_on_cuda(need))
        return IMPACT_HARMLESS;
    if (!lower_bound_of(need->tolerance))
        return IMPACT_SURVIVED;
    if (is_nvidia_wheel(need->name)) {
        const struct cuda_library *library = library_packaged_as(need->name);
        bool is_refused = library && library->is_packaged_by_soname &&
                          differs_within(need, is_behind(need) ? 2 : 1);
        if (is_refused)
            return IMPACT_MAYBE_FATAL;
        /* People put in a newer NCCL or cuDNN on purpose. */
        return is_behind(need) || differs_within(need, 1) ? IMPACT_SURVIVED : IMPACT_MINOR;
    }
    if (!differs_within(need, 3))
        return IMPACT_MINOR;
    bool is_exact = framework_with_package(need->name) && pin_of(need->specifier);
    return is_exact && (differs_within(need, 2) || !is_dependency_on_framework(need))
               ? IMPACT_MAYBE_FATAL
               : IMPACT_SURVIVED;
}

static bool is_importing(const struct failure *failure, const struct distribution *package)
{
    return ANY(module, package->modules, has_string(failure->importing, module));
}

static bool is_named(const struct failure *failure, const struct distribution *package,
                     const char *suffix)
{
    return ANY(module, package->modules,
               line_with_word(failure->text, format("%s%s", module, suffix)));
}

const char *line_with_conflict(const struct conflict *conflict, const struct failure *failure)
{
    const struct dependency *need = conflict->need;
    if (library_packaged_as(need->name))
        return NULL; /* an error names the library, as it does for any other fault in it */
    bool is_on_framework = framework_with_package(need->name) && bears_on_cuda(need),
         names_other =
             is_named(failure, need->installed, "") || line_with_word(failure->text, need->name);
    bool shows =
        is_importing(failure, need->by)
            ? names_other || (is_on_framework && !equal(failure->type, "ModuleNotFoundError"))
            : is_on_framework && is_named(failure, need->by, "::"); /* its own operator */
    return shows ? failure->text : NULL;
}

/* An extension lacks what another build of its framework would have brought. */
static const struct conflict *conflict_with_framework(const struct symptom *symptom,
                                                      const struct dependency *need)
{
    const struct framework *framework = framework_of_package(symptom->group, need->installed);
    bool is_frameworks = is_about_framework_library(symptom) ||
                         framework_with_symbol(demangled_name(symptom->fault->symbol));
    if (!framework || (!is_frameworks && !is_cuda_library(symptom->subject)))
        return NULL;
    const struct conflict *declared = conflict_in(symptom->group, need);
    if (declared && gravity_of(declared) > IMPACT_MINOR)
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

/* The wheel that has the missing file cannot be installed beside what is there. */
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
               ? broken(symptom->group, need)
               : NULL;
}

static const struct conflict *conflict_behind_load(const struct symptom *symptom)
{
    const struct process_group *group = symptom->group;
    const struct distribution *user = distribution_owning(group, symptom->fault->requester),
                              *provider = distribution_owning(group, symptom->file);
    const struct cuda_library *wanted = cuda_library_named(symptom->subject);
    const struct conflict *conflict = NULL;
    dependency_list needs = dependencies_in(group->python);
    EACH (need, needs) {
        if (user && need->by == user && is_dependency_on_framework(need) &&
            (conflict = conflict_with_framework(symptom, need)))
            return conflict;
        const struct cuda_library *packaged = library_packaged_as(need->name);
        if (!wanted || !packaged || !has_wrong_version(need))
            continue;
        if (symptom->kind == SYMPTOM_NOT_FOUND
                ? are_in_same_framework(need->by, user) && equal(packaged->pip, wanted->pip)
                : need->installed == provider && is_behind(need))
            return broken(group, need);
    }
    if (symptom->kind == SYMPTOM_NOT_FOUND)
        return conflict_over_soname(symptom, user);
    /* The wheel that asks was upgraded alone, past the one that it asks of. */
    const struct dependency *ahead =
        FIND(need, needs,
             provider && need->installed == user && has_wrong_version(need) &&
                 library_packaged_as(need->name) && !is_behind(need));
    return ahead ? broken(group, ahead) : NULL;
}

/* A wheel under an extra matters only if it is what loads. */
static const struct conflict *conflict_behind_file(const struct symptom *symptom)
{
    const struct process_group *group = symptom->group;
    const struct distribution *owner = distribution_owning(group, symptom->file);
    dependency_list needs = dependencies_in(group->python);
    const struct dependency *unmet = FIND(
        need, needs,
        owner && need->installed == owner && library_packaged_as(need->name) && is_behind(need) &&
            is_framework_loaded(group, framework_of_package(group, need->by)));
    return unmet ? broken(group, unmet) : NULL;
}

static bool is_felt(const struct process_group *group, const struct dependency *need)
{
    if (group->is_audit) /* the group that opens nothing stands for the whole environment */
        return !ANY(request, group->requests, request->kind == REQUEST_DLOPEN);
    return is_in_use(group, need->by) &&
           (is_nvidia_wheel(need->name) || is_in_use(group, need->installed));
}

/* An import may fail on a conflict before it loads a file. That one is harmless, unless the error
 * turns out to show it. */
static void add_pin(struct process_group *group, enum impact_level quiet_fate,
                    symptom_list *symptoms, const struct conflict *conflict)
{
    const struct cuda_library *library = library_packaged_as(conflict->need->name);
    enum impact_level gravity =
        is_felt(group, conflict->need) ? gravity_of(conflict) : IMPACT_HARMLESS;
    if (gravity || (!group->is_audit && !library && may_have_failed(group)))
        PUSH(*symptoms, NEW(struct symptom, SYMPTOM_REQUIREMENT,
                            group->is_audit || gravity < quiet_fate ? gravity : quiet_fate, group,
                            group->machine, library ? usual_name_of(library) : NULL,
                            .may_be_fine = true, .conflict = conflict));
}

void add_conflicts(struct process_group *group, enum impact_level quiet_fate,
                   symptom_list *symptoms, size_t first)
{
    dependency_list needs = dependencies_in(group->python);
    for (size_t i = first; needs.count && i < symptoms->count; i++) {
        struct symptom *symptom = symptoms->items[i];
        if (comes_with_driver(symptom->subject) || symptom->files_not_inspected)
            continue;
        if (symptom->kind & (SYMPTOM_NOT_FOUND | SYMPTOM_UNDEFINED))
            symptom->conflict = conflict_behind_load(symptom);
        else if (symptom->kind == SYMPTOM_LIBRARY_IN_USE)
            symptom->conflict = conflict_behind_file(symptom);
        if (group->is_audit && symptom->conflict && symptom->impact == IMPACT_SURVIVED &&
            gravity_of(symptom->conflict) == IMPACT_MAYBE_FATAL)
            symptom->impact = IMPACT_MAYBE_FATAL;
    }
    EACH (need, needs) {
        const struct conflict *conflict =
            has_wrong_version(need) ? broken(group, need) : conflict_in(group, need);
        if (conflict && (!need->is_optional || framework_with_package(need->name)))
            add_pin(group, quiet_fate, symptoms, conflict);
    }
}
