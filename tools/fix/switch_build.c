#include "fix/switch_build.h"

#include "base/versions.h"
#include "fix/conda_builds.h"
#include "fix/dependents.h"
#include "fix/restore_pins.h"
#include "knowledge/releases.h"
#include "knowledge/wheels.h"

/* pip takes 2.5.1+cpu for 2.5.1 and would keep it, so such a build is removed first. */
static void add_release(const struct process_group *group, struct package_change *change,
                        const char *name, const char *version, const char *tag)
{
    const struct distribution *installed = distribution_named(group->python, name, false);
    const char *specifier =
        format("==%s%s", version, has_tagged_builds(name) ? if_known("+", tag, "") : "");
    PUSH(change->install, format("%s%s", name, specifier));
    if (installed && admits(specifier, installed->version))
        add_unique(&change->remove, name);
}

/* On Arm, PyTorch's own index has its companions without a tag in their version. */
static void add_known_release(const struct process_group *group, struct package_change *change,
                              const struct extension_release *release, const char *tag)
{
    bool has_tag =
        starts_with(release->torch, "==") && equal(release->platform.processor, USUAL_PROCESSOR);
    add_release(group, change, release->package, release->version, has_tag ? tag : NULL);
    change->is_all_on_index &= is_companion(release->package);
}

/* Where the tables have no release, pip chooses. A tagged build that meets every pin is removed
 * first, or pip would keep it. */
static void let_installer_choose(struct package_change *change,
                                 const struct distribution *extension, const char *version)
{
    if (extension->origin == ORIGIN_URL && !is_companion(extension->name))
        return; /* the index may have someone else's package of that name */
    bool meets_pins =
        !ANY(requirement, extension->requirements,
             framework_with_package(requirement->name) && !admits(requirement->specifier, version));
    add_unique(&change->install, extension->name);
    if (meets_pins && has_tagged_builds(extension->name))
        add_unique(&change->remove, extension->name);
    change->is_all_on_index &= is_companion(extension->name);
}

const struct extension_release *release_for_framework(const struct process_group *group,
                                                      const char *package,
                                                      const struct framework *framework)
{
    return framework && has_tagged_builds(framework->package)
               ? release_for_torch(group, package, public_version(framework->version),
                                   framework->cuda)
               : NULL;
}

struct fix *match_extensions_fix(const struct process_group *group,
                                 const struct framework *framework, dependency_list stale)
{
    if (framework->manager == MANAGER_CONDA && !group->paste &&
        !ANY(each, stale, !is_companion(each->by->name)))
        return conda_companions_fix(group, framework, stale);
    const char *tag = after(framework->version, "+");
    struct fix *fix = pip_fix((string_list){0});
    struct package_change *change = &fix->packages;
    change->keeps = framework->title;
    use_index(change, own_index_url(framework->package, tag));
    EACH (dependency, stale) {
        const struct distribution *package = dependency->by;
        const struct extension_release *release =
            package->origin != ORIGIN_URL || is_companion(package->name)
                ? release_for_framework(group, package->name, framework)
                : NULL;
        if (release)
            add_known_release(group, change, release, change->index ? tag : NULL);
        else
            let_installer_choose(change, package, public_version(framework->version));
    }
    PUSH(change->install, exact_pin(framework));
    return fix;
}

/* True for a package that would clash with the new build: another build of the framework, or a
 * wheel for the old CUDA that has the same files as a new one and that nothing else needs. */
static bool must_remove(const struct process_group *group, const struct framework *framework,
                        const struct framework_build *build, const struct distribution *package)
{
    int major = leading_number(build->cuda);
    if (is_conda_record(package))
        return false;
    if (framework_of_package(group, package) == framework) {
        int named = cuda_major_in_name(package->name);
        return framework_with_package(build->package)->has_cuda_plugin
                   ? named && named != major
                   : !equal(package->name, build->package);
    }
    return collides_across_majors(package->name) && cuda_major_in_name(package->name) != major &&
           (build->cudnn || build->extras) &&
           !ANY(dependency, dependencies_in(group->python),
                dependency->installed == package && !dependency->is_optional &&
                    framework_of_package(group, dependency->by) != framework);
}

static void add_framework(const struct process_group *group, struct package_change *change,
                          const struct framework *framework, const struct framework_build *build)
{
    const struct framework_kind *kind = framework_with_package(build->package);
    const struct framework *pinning = other_pinning_framework(group, framework);
    const char *cudnn_limit = first_cudnn_without(oldest_gpu(group));
    int major = leading_number(build->cuda);
    /* Extras pin wheels too, and would conflict with the other framework's pins. */
    const char *extras = pinning ? NULL : build->extras;
    if (kind->has_cuda_plugin)
        PUSH(change->install, format("%s[cuda%d]==%s", kind->module, major, build->version));
    else if (extras)
        PUSH(change->install, format("%s[%s]==%s", build->package, extras, build->version));
    else
        add_release(group, change, build->package, build->version, build->tag);
    if (pinning && !cannot_run_here(group, pinning))
        PUSH(change->install, exact_pin(pinning));
    else if (cudnn_limit && build->cudnn && (extras || kind->has_cuda_plugin))
        PUSH(change->install, format("nvidia-cudnn-cu%d<%s", major, cudnn_limit));
    change->is_all_on_index &= !pinning;
}

/* A text need not show that these are installed, and they would break if they stayed behind. */
static void add_unlisted_companions(const struct process_group *group,
                                    struct package_change *change,
                                    const struct framework_build *build)
{
    EACH (name, STRING_LIST("torchvision", "torchaudio")) {
        const struct extension_release *release =
            release_for_torch(group, name, build->version, build->cuda);
        if (release && !distribution_named(group->python, name, false))
            add_known_release(group, change, release, build->tag);
    }
}

static void add_dependent(const struct process_group *group, struct package_change *change,
                          const struct dependent *dependent, const struct framework_build *build)
{
    const struct distribution *package = dependent->package;
    if (dependent->replacement == REPLACED_FROM_TABLES)
        add_known_release(group, change, dependent->release, build->tag);
    else if (dependent->replacement == REPLACED_WITH_OTHER)
        add_unique(&change->remove, package->name);
    else if (dependent->has_pin || has_tagged_builds(package->name))
        let_installer_choose(change, package, build->version);
    if (dependent->replacement == NO_KNOWN_REPLACEMENT && dependent->built_for &&
        !has_tagged_builds(package->name))
        PUSH(change->warnings, warning_for_no_replacement(dependent, build));
}

/* PyTorch declares no bound on NumPy, so an installer would keep one that it cannot use. */
static void add_numpy(const struct process_group *group, struct package_change *change,
                      const struct framework_build *build)
{
    const struct distribution *numpy = distribution_named(group->python, "numpy", false);
    if (!numpy || leading_number(numpy->version) < 2 || !equal(build->package, "torch") ||
        compare_package_versions(build->version, FIRST_TORCH_FOR_NUMPY_2) >= 0)
        return;
    const struct dependency *blocker =
        conflicting_dependency(group, dependency_on(group, NULL, "numpy<2", false));
    if (blocker || numpy->origin == ORIGIN_CONDA) {
        PUSH(change->warnings,
             format("torch %s cannot use NumPy 2, which this leaves installed", build->version));
        return;
    }
    PUSH(change->install, "numpy<2");
    change->is_all_on_index = false;
}

struct fix *switch_build_fix(const struct process_group *group, const struct framework *framework,
                             const struct framework_build *build)
{
    struct fix *fix = pip_fix((string_list){0});
    struct package_change *change = &fix->packages;
    change->replaces = framework->title;
    use_index(change, own_index_url(build->package, build->tag));
    /* Two builds may share a directory, as onnxruntime's do, so all are removed first. */
    EACH (package, group->python->distributions)
        if (must_remove(group, framework, build, package))
            add_unique(&change->remove, package->name);
    if (!framework->version && is_cpu_only(framework) && equal(framework->package, "onnxruntime"))
        change->remove = STRING_LIST(framework->package, build->package);
    /* pip would keep another build of the same release. */
    if (!framework_with_package(build->package)->has_cuda_plugin && !build->tag &&
        equal(public_version(framework->version), build->version))
        add_unique(&change->remove, normal_package_name(framework->package));
    add_framework(group, change, framework, build);
    EACH (dependent, dependents_of(group, framework, build))
        add_dependent(group, change, dependent, build);
    add_numpy(group, change, build);
    if (group->paste && !group->paste->lists_torch_packages && has_tagged_builds(build->package))
        add_unlisted_companions(group, change, build);
    return fix;
}
