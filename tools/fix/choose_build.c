#include "fix/choose_build.h"

#include "base/versions.h"
#include "knowledge/releases.h"
#include "knowledge/wheels.h"
#include "query/gpu.h"
#include "query/packages.h"

bool cannot_run_here(const struct process_group *group, const struct framework *framework)
{
    const char *last = last_release_for_gpu(oldest_gpu(group));
    return is_too_new_for_driver(group, framework) ||
           (last && leading_number(framework->cuda) > leading_number(last));
}

/* PTX does not count: a build's own may compile, but its libraries predate the GPU. */
static bool runs_on(const struct framework_build *build, long capability)
{
    const char *first = first_release_for_gpu(capability), *last = last_release_for_gpu(capability);
    string_list targets = split(build->targets, " ");
    if (!first || (last && leading_number(build->cuda) > leading_number(last)) ||
        compare_versions(build->cudnn, first_cudnn_without(capability) ?: "99") >= 0)
        return false;
    if (!targets.count)
        return leading_number(build->cuda) >= leading_number(first);
    return ANY(target, targets,
               starts_with(target, "sm_") && target_runs_on(target, capability, build->cuda));
}

static bool fits_machine(const struct process_group *group, const struct framework_build *build)
{
    const struct machine *machine = group->machine;
    const char *level = driver_cuda_version(group);
    int python = leading_number(after(group->python->version, "3."));
    gpu_list gpus = gpus_of(group);
    return (!machine->kernel || ends_with(machine->kernel, "x86_64")) &&
           (!machine->glibc || compare_versions(machine->glibc, build->glibc) >= 0) &&
           (!python || (python >= build->first_python && python <= build->last_python)) &&
           (!level || driver_runs_runtime(level, build->cuda)) &&
           !ANY(gpu, gpus, gpu->capability && !runs_on(build, gpu->capability));
}

/* An environment has room for one cuDNN wheel, whichever CUDA it is for. */
static bool can_share_cudnn(const struct process_group *group, const struct framework_build *build,
                            const struct framework *other)
{
    const char *theirs = cudnn_of(group, other);
    if (!theirs || !build->cudnn || !other->cuda || is_cpu_only(other) ||
        cannot_run_here(group, other))
        return true;
    if (leading_number(other->cuda) != leading_number(build->cuda) ||
        leading_number(theirs) != leading_number(build->cudnn))
        return false;
    return !(pins_wheels(group, other) && is_older_minor(theirs, build->cudnn)) &&
           !(framework_with_package(build->package)->pins_wheels &&
             is_older_minor(build->cudnn, theirs));
}

static bool has_cudnn_wheel(const struct process_group *group, const struct framework *framework)
{
    dependency_list needs = dependencies_in(group->python);
    return ANY(need, needs,
               need->installed && starts_with(need->name, "nvidia-cudnn") &&
                   !has_wrong_version(need) && framework_of_package(group, need->by) == framework);
}

static bool fits_neighbours(const struct process_group *group, const struct framework *framework,
                            const struct framework_build *build,
                            struct build_constraints constraints)
{
    dependency_list needs = dependencies_in(group->python);
    EACH (need, needs) {
        bool moves_along = is_companion(need->by->name) || constraints.may_move_dependents;
        if (is_dependency_on_framework(need) &&
            framework_of_package(group, need->installed) == framework && !need->is_optional &&
            !moves_along && !admits(need->specifier, build->version))
            return false;
    }
    return !ANY(other, group->python->frameworks,
                !equal(other->title, framework->title) &&
                    (constraints.is_nearest || has_cudnn_wheel(group, other)) &&
                    !can_share_cudnn(group, build, other));
}

static bool meets_constraints(const struct framework *framework,
                              const struct framework_build *build,
                              struct build_constraints constraints)
{
    bool is_installed = !is_cpu_only(framework) &&
                        equal(public_version(framework->version), build->version) &&
                        (starts_with(framework->cuda, build->cuda) || !framework->cuda);
    return !is_installed && !(constraints.needs_usual_index && build->tag) &&
           (!constraints.version ||
            !compare_package_versions(constraints.version, build->version)) &&
           (!constraints.cuda_major || constraints.cuda_major == leading_number(build->cuda));
}

static bool is_better(const struct process_group *group, const struct framework *framework,
                      struct build_constraints constraints, const struct framework_build *left,
                      const struct framework_build *right)
{
    const char *level = or_else(driver_cuda_version(group), "99");
    int left_step = compare_package_versions(left->version, framework->version),
        right_step = compare_package_versions(right->version, framework->version),
        age = compare_package_versions(left->version, right->version),
        cuda = compare_versions(left->cuda, right->cuda);
    /* A build within the driver's own release can also have its PTX compiled. */
    bool left_is_within = compare_versions(left->cuda, level) <= 0,
         right_is_within = compare_versions(right->cuda, level) <= 0;
    const int keys[] = {!left_step - !right_step,
                        constraints.is_nearest ? left_step - right_step : 0,
                        constraints.is_nearest && left_step > 0 ? -age : age,
                        !left->tag - !right->tag,
                        left_is_within - right_is_within,
                        left_is_within ? cuda : -cuda};
    EACH_ROW (key, keys)
        if (*key)
            return *key > 0;
    return false;
}

const struct framework_build *fitting_build(const struct process_group *group,
                                            const struct framework *framework,
                                            struct build_constraints constraints)
{
    const struct framework_build *best = NULL;
    build_list builds = builds_of(framework_titled(framework->title));
    EACH (build, builds)
        if (framework->manager == MANAGER_PIP && meets_constraints(framework, build, constraints) &&
            (!best || is_better(group, framework, constraints, build, best)) &&
            fits_machine(group, build) && fits_neighbours(group, framework, build, constraints))
            best = build;
    return best;
}
