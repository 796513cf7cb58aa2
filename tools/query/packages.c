#include "query/packages.h"

#include "base/demangle.h"
#include "base/versions.h"
#include "knowledge/extensions.h"
#include "knowledge/variables.h"
#include "knowledge/wheels.h"

const struct distribution *distribution_owning(const struct process_group *group,
                                               const struct library *file)
{
    const struct package *owner = file ? FIRST(file->owners) : NULL;
    return owner && is_pip_or_conda(owner->manager)
               ? distribution_named(group->python, normal_package_name(owner->name),
                                    owner->manager == MANAGER_CONDA)
               : NULL;
}

const struct framework *framework_of_package(const struct process_group *group,
                                             const struct distribution *package)
{
    return package ? installed_framework(group, framework_with_package(package->name)) : NULL;
}

const char *distribution_text(const struct distribution *package)
{
    return package ? format("%s %s", package->name, package->version) : "the program";
}

const char *framework_text(const struct framework *framework)
{
    return format("%s%s", framework->package, if_known(" ", framework->version, ""));
}

bool are_in_same_framework(const struct distribution *left, const struct distribution *right)
{
    const struct framework_kind *kind = left ? framework_with_package(left->name) : NULL;
    return left == right || (kind && right && kind == framework_with_package(right->name));
}

bool is_dependency_on_framework(const struct dependency *dependency)
{
    return dependency->installed && framework_with_package(dependency->name) &&
           !are_in_same_framework(dependency->by, dependency->installed);
}

/* An audit's other groups are for the environment's Python. */
static bool is_environments_program(const struct process_group *group)
{
    return group->python && is_inside(group->program, group->python->prefix) &&
           !matches_any(base_name(group->program), "python* cudatrace");
}

bool stands_for_environment(const struct process_group *group)
{
    return group->is_audit && !is_environments_program(group) &&
           !ANY(request, group->requests,
                request->kind == REQUEST_DLOPEN && !comes_with_driver(request->name));
}

bool is_framework_loaded(const struct process_group *group, const struct framework *framework)
{
    const struct framework_kind *kind = framework ? framework_titled(framework->title) : NULL;
    if (kind && group->is_audit)
        return ANY(request, group->requests,
                   request->kind == REQUEST_DLOPEN && framework_owning_path(request->name) == kind);
    return kind && framework->is_used;
}

bool is_in_use(const struct process_group *group, const struct distribution *package)
{
    return is_framework_loaded(group, framework_of_package(group, package)) ||
           ANY(request, group->requests,
               has_top_level_module(package, until(after(request->name, "-packages/"), "/."))) ||
           ANY(library, group->libraries,
               library->owners.count && equal(library->owners.items[0]->name, package->name));
}

framework_list frameworks_in(const struct process_group *group)
{
    return group->python ? group->python->frameworks : (framework_list){0};
}

dependency_list dependencies_of(const struct process_group *group,
                                const struct framework *framework)
{
    dependency_list own = {0};
    const struct distribution *package = NULL;
    bool is_own = false;
    EACH (dependency, dependencies_in(group->python)) {
        if (dependency->by != package)
            is_own = framework_of_package(group, dependency->by) == framework;
        package = dependency->by;
        if (is_own)
            PUSH(own, dependency);
    }
    return own;
}

const char *cudnn_of(const struct process_group *group, const struct framework *framework)
{
    const struct framework_kind *kind = framework_titled(framework->title);
    EACH (dependency, dependencies_of(group, framework))
        if (starts_with(dependency->name, "nvidia-cudnn") && lower_bound_of(dependency->specifier))
            return lower_bound_of(dependency->specifier);
    /* A PyTorch that pins no cuDNN was built by someone else, so the tables do not apply. */
    return kind && !kind->pins_wheels ? framework->cudnn : NULL;
}

const struct dependency *conflicting_dependency(const struct process_group *group,
                                                const struct dependency *dependency)
{
    return FIND(other, dependencies_in(group->python),
                other->installed && other->installed == dependency->installed &&
                    !are_in_same_framework(other->by, dependency->by) &&
                    !specifiers_overlap(other->tolerance, dependency->tolerance));
}

const struct dependency *dependency_on(const struct process_group *group,
                                       const struct distribution *by, const char *specification,
                                       bool is_conda)
{
    const char *name = normal_package_name(specification), *specifier = specifier_in(specification);
    return NEW(struct dependency, by, name, specifier, .tolerance = specifier,
               .installed = distribution_named(group->python, name, is_conda));
}

/* The framework's missing requirement whose wheel would have this soname, or NULL. */
static const char *missing_wheel_with(const struct framework *framework, const char *soname)
{
    const struct cuda_library *library = cuda_library_named(soname);
    int major = cuda_major_of(soname);
    if (!library || !library->pip ||
        (major && framework->cuda && major != leading_number(framework->cuda)))
        return NULL;
    EACH (requirement, framework->missing_requirements) {
        const char *name = normal_package_name(requirement),
                   *version = lower_bound_of(specifier_in(requirement));
        const struct cuda_library *packaged = library_packaged_as(name);
        bool has_file = !library->is_packaged_by_soname || !library_suffix(soname) ||
                        leading_number(library_suffix(soname)) == leading_number(version);
        if (packaged ? equal(packaged->pip, library->pip) && has_file
                     : is_meta_package(name) && library->origin == FROM_TOOLKIT)
            return requirement;
    }
    return NULL;
}

const struct framework *framework_lacking_wheel(const struct process_group *group,
                                                const char *soname)
{
    return FIND(framework, frameworks_in(group), missing_wheel_with(framework, soname));
}

const char *missing_requirement_for(const struct process_group *group, const char *soname)
{
    const struct framework *framework = framework_lacking_wheel(group, soname);
    return framework ? missing_wheel_with(framework, soname) : NULL;
}

const struct framework *installed_framework(const struct process_group *group,
                                            const struct framework_kind *kind)
{
    return kind ? FIND(each, frameworks_in(group), equal(each->title, kind->title)) : NULL;
}

const struct framework *framework_of_symptom(const struct symptom *symptom)
{
    const struct framework_kind *kind = framework_owning_path(symptom->fault->requester->path);
    return installed_framework(symptom->group,
                               kind ? kind : framework_owning_path(symptom->request->name));
}

bool is_about_framework_library(const struct symptom *symptom)
{
    return framework_with_library(symptom->subject) != NULL;
}

const struct framework *conda_framework_under_wheel(const struct symptom *symptom)
{
    const struct process_group *group = symptom->group;
    if (!symptom->fault || symptom->files_not_inspected || comes_with_driver(symptom->subject))
        return NULL;
    const struct distribution *owner = distribution_owning(group, symptom->fault->requester);
    const struct framework *torch = installed_framework(group, framework_with_package("torch"));
    bool lacks_torch_or_cuda = is_about_framework_library(symptom) ||
                               is_cuda_library(symptom->subject) ||
                               framework_with_symbol(symptom->fault->symbol);
    return lacks_torch_or_cuda && owner && owner->origin < ORIGIN_CONDA &&
                   is_companion(owner->name) && torch && torch->manager == MANAGER_CONDA
               ? torch
               : NULL;
}

bool pins_wheels(const struct process_group *group, const struct framework *framework)
{
    return ANY(each, dependencies_of(group, framework),
               !each->is_optional && is_nvidia_wheel(each->name) && pin_of(each->specifier) &&
                   !is_conda_record(each->by));
}

const struct framework *other_pinning_framework(const struct process_group *group,
                                                const struct framework *framework)
{
    return FIND(other, frameworks_in(group),
                !equal(other->title, framework->title) && pins_wheels(group, other));
}

bool audits_only_nvidia_wheels(const struct process_group *group)
{
    return group->is_audit && group->python && !is_environments_program(group) &&
           !ANY(request, group->requests,
                request->kind == REQUEST_DLOPEN && !comes_with_driver(request->name) &&
                    !contains(request->name, "-packages/nvidia/"));
}

bool is_stack_variable(const char *name)
{
    return has_stack_prefix(name) ||
           (contains(name, "_") && is_gpu_package(normal_package_name(until(name, "_"))));
}
