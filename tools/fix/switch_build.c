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

const char *build_text(const struct framework_build *build)
{
    const struct framework_kind *kind = framework_with_package(build->package);
    return format("%s %s for CUDA %s", kind->has_cuda_plugin ? kind->module : build->package,
                  build->version, build->cuda);
}

/* What a build had to fit: "a driver for CUDA 11.4, sm_30 and Python 3.11". */
static const char *situation_text(const struct process_group *group)
{
    string_list parts = {0};
    if (driver_cuda_version(group))
        PUSH(parts, format("a driver for CUDA %s", driver_cuda_version(group)));
    EACH (gpu, gpus_of(group))
        add_unique(&parts, gpu->capability ? format("sm_%ld", gpu->capability) : NULL);
    if (group->python->version)
        PUSH(parts, format("Python %s", group->python->version));
    add_unique(&parts, group->machine->is_tegra
                           ? "a Jetson, which needs NVIDIA's own for its JetPack"
                           : NULL);
    add_unique(&parts, is_windows(group->machine) ? "Windows outside WSL2" : NULL);
    if (!equal(processor_for_wheels(group), USUAL_PROCESSOR))
        PUSH(parts, processor_for_wheels(group));
    if (group->python->frameworks.count > 1 || !parts.count)
        PUSH(parts, "the other packages");
    return join_prose(parts);
}

/* What the build needs of the driver and the GPU, where we could not check those. */
static const char *conditions_of(const struct process_group *group,
                                 const struct framework_build *build)
{
    string_list conditions = {0}, targets = split(build->targets, " ");
    string_list compiled = FILTER(target, targets, starts_with(target, "sm_"));
    if (!driver_cuda_version(group))
        PUSH(conditions, format("driver %s or newer", minimum_driver_for_runtime(build->cuda)));
    if (!oldest_gpu(group) && compiled.count)
        PUSH(conditions, format("a GPU from %s to %s", FIRST(targets), LAST(compiled)));
    return conditions.count ? format("; it needs %s", join_prose(conditions)) : "";
}

const char *plan_text(const struct process_group *group, const struct framework *framework,
                      const struct framework_build *build)
{
    string_list parts = STRING_LIST(build_text(build));
    EACH (each, dependents_of(group, framework, build))
        if (each->replacement == REPLACED_FROM_TABLES && !is_companion(each->package->name))
            PUSH(parts, format("%s %s", each->package->name, each->release->version));
    return join_prose(parts);
}

static void advise_makers_build(struct finding *finding, const struct distribution *package)
{
    const struct extension *known = extension_packaged_as(package->name);
    if (known && known->other_builds)
        advise(finding, NULL, "%skeep %s, in its makers' build for another CUDA, if %s lists one",
               or_prefix(finding), distribution_text(package), known->other_builds);
}

void advise_fitting_build(struct finding *finding, const struct framework *framework)
{
    const struct process_group *group = finding->group;
    if (!framework_titled(framework->title))
        return;
    if (framework->manager == MANAGER_CONDA) {
        advise_conda_build(finding, framework);
        return;
    }
    struct build_constraints constraints = {0};
    const struct framework_build *build = fitting_build(group, framework, constraints);
    constraints.may_move_dependents = !build;
    if (!build && !(build = fitting_build(group, framework, constraints))) {
        advise(finding, NULL, "cudatrace knows no build of %s that fits %s; see its install guide",
               framework->title, situation_text(group));
        return;
    }
    bool keeps_release = equal(public_version(framework->version), build->version);
    advise(finding, switch_build_fix(group, framework, build), "install %s, %s%s",
           plan_text(group, framework, build),
           keeps_release ? "the same release" : "the newest build known to fit",
           conditions_of(group, build));
    EACH (each, dependents_of(group, framework, build))
        if (each->replacement == REPLACED_FROM_TABLES)
            advise_makers_build(finding, each->package);
    if (group->paste && !driver_cuda_version(group) && leading_number(build->cuda) > 12) {
        constraints.cuda_major = leading_number(build->cuda) - 1;
        if ((build = fitting_build(group, framework, constraints)))
            advise(finding, switch_build_fix(group, framework, build),
                   "or, for an older driver%s, %s%s", oldest_gpu(group) ? "" : " or GPU",
                   build_text(build), conditions_of(group, build));
        return;
    }
    constraints.needs_usual_index = true;
    if (build->tag && (build = fitting_build(group, framework, constraints)))
        advise(finding, switch_build_fix(group, framework, build),
               "or %s, from the default index%s", plan_text(group, framework, build),
               conditions_of(group, build));
}

void advise_first_build(struct finding *finding, const struct framework_kind *kind, int cuda_major,
                        const char *lead)
{
    const struct process_group *group = finding->group;
    const struct framework *absent = NEW(struct framework, kind->title, kind->module, "0",
                                         MANAGER_PIP, .lacks_cuda_backend = true);
    struct build_constraints constraints = {.cuda_major = cuda_major, .needs_usual_index = true};
    const struct framework_build *build =
        fitting_build(group, absent, constraints)
            ?: fitting_build(group, absent, (struct build_constraints){0});
    if (build)
        advise(finding, switch_build_fix(group, absent, build), "%sinstall %s%s", lead,
               build_text(build), conditions_of(group, build));
    else
        advise(finding, NULL,
               "%sinstall %s as its guide says; cudatrace knows no build that fits %s", lead,
               kind->title, situation_text(group));
}

bool advise_build_for_shared_cuda(struct finding *finding, const struct framework *framework)
{
    const struct process_group *group = finding->group;
    const struct framework *pinning = framework ? other_pinning_framework(group, framework) : NULL;
    if (!pinning || leading_number(pinning->cuda) == leading_number(framework->cuda))
        return false;
    const struct framework_build *build = fitting_build(
        group, framework, (struct build_constraints){.cuda_major = leading_number(pinning->cuda)});
    if (build)
        advise(finding, switch_build_fix(group, framework, build), "install %s, to match %s",
               plan_text(group, framework, build), framework_text(pinning));
    return build != NULL;
}

bool advise_fitting_release(struct finding *finding, const struct distribution *package)
{
    const struct process_group *group = finding->group;
    const struct framework *torch = installed_framework(group, framework_with_package("torch"));
    if (!package || !torch || torch->manager != MANAGER_PIP || package->origin > ORIGIN_INDEX ||
        is_companion(package->name))
        return false;
    const struct extension_release *release = release_for_framework(group, package->name, torch);
    if (release && !equal(release->version, package->version) && !cannot_run_here(group, torch)) {
        advise(finding,
               match_extensions_fix(
                   group, torch, LIST_OF(dependency_list, NEW(struct dependency, .by = package))),
               "install %s %s, which is made for %s", package->name, release->version,
               framework_text(torch));
    } else {
        struct build_constraints constraints = {.with_extension = package->name,
                                                .may_move_dependents = true};
        bool must_move_torch = brings_own_torch(package->name) || is_discontinued(package->name);
        const struct framework_build *build =
            must_move_torch ? fitting_build(group, torch, constraints) : NULL;
        if (!build)
            return false;
        advise(finding, switch_build_fix(group, torch, build), "install %s%s",
               plan_text(group, torch, build), conditions_of(group, build));
    }
    advise_makers_build(finding, package);
    return true;
}

static bool advise_extensions_for_driver(struct finding *finding)
{
    const struct process_group *group = finding->group;
    const char *driver = driver_cuda_version(group);
    return group->python && driver &&
           ANY(package, group->python->distributions,
               brings_own_torch(package->name) && is_in_use(group, package) &&
                   ANY(major, cuda_majors_of(group, package),
                       !driver_runs_runtime(driver, major)) &&
                   advise_fitting_release(finding, package));
}

bool advise_builds_for_driver(struct finding *finding)
{
    const struct process_group *group = finding->group;
    framework_list too_new =
        FILTER(each, frameworks_in(group), each->is_used && is_too_new_for_driver(group, each));
    EACH (framework, too_new) {
        struct finding own = {.group = finding->group};
        finding->merge_key = group->python->prefix;
        add_evidence(finding, "built", "%s is built for CUDA %s", framework_text(framework),
                     framework->cuda);
        advise_fitting_build(&own, framework);
        struct fix *first = FIRST(finding->fixes), *next = FIRST(own.fixes);
        if (use_same_package_manager(first, next)) {
            merge_package_change(&first->packages, &next->packages);
            first->summary = format("%s; and %s", first->summary, next->summary);
            finding->fixes.count = 1; /* the alternatives would fix only one framework */
        } else {
            PUSH_ALL(finding->fixes, own.fixes);
        }
    }
    return too_new.count || advise_extensions_for_driver(finding);
}

/* An extension from an index is changed to another release; one built from source is rebuilt. */
/* conda's record of an extension says which PyTorch it is built for, and pip's is installed. */
static void advise_torch_of_conda_record(struct finding *finding, const struct framework *framework,
                                         const struct package *owner)
{
    const struct process_group *group = finding->group;
    const struct distribution *record =
        distribution_named(group->python, normal_package_name(owner->name), true);
    if (!record || !has_tagged_builds(framework->package))
        return;
    const char *specifier =
        join(MAP_TO_STRINGS(each, record->requirements,
                            equal(each->name, "pytorch") && lower_bound_of(each->specifier)
                                ? each->specifier
                                : NULL),
             ",");
    const struct framework_build *build =
        admits(specifier, framework->version)
            ? NULL
            : fitting_build(group, framework,
                            (struct build_constraints){.specifier = specifier, .is_nearest = true});
    if (build)
        advise(finding, switch_build_fix(group, framework, build),
               "install %s, since conda's %s is built for PyTorch %s",
               plan_text(group, framework, build), owner->name, specifier);
}

void advise_rebuilding(struct finding *finding, const struct library *extension,
                       const char *against)
{
    const struct process_group *group = finding->group;
    const struct package *owner = FIRST(extension->owners);
    const struct distribution *known = distribution_owning(group, extension);
    const struct framework *framework = installed_framework(group, framework_titled(against));
    bool is_pip = owner && owner->manager == MANAGER_PIP;
    if (is_pip && framework && known && framework->manager == MANAGER_CONDA &&
        is_companion(known->name)) {
        advise(finding,
               match_extensions_fix(group, framework,
                                    LIST_OF(dependency_list, NEW(struct dependency, .by = known))),
               "replace pip's %s with conda's, which is built for conda's %s", known->name,
               against);
        return;
    }
    if (is_pip && framework && known &&
        (known->origin == ORIGIN_INDEX || is_companion(known->name))) {
        const struct extension_release *release =
            release_for_framework(group, known->name, framework);
        if (!release && is_discontinued(known->name) && advise_fitting_release(finding, known)) {
            advise(finding, NULL, "or stop using %s, which is no longer developed", known->name);
            return;
        }
        struct fix *fix = match_extensions_fix(
            group, framework, LIST_OF(dependency_list, NEW(struct dependency, .by = known)));
        if (!release)
            fix->packages.install.items[0] = format("%s!=%s", known->name, known->version);
        advise(finding, fix, "install another release of %s, %s", known->name,
               release ? format("the one made for %s %s", against, framework->version)
                       : format("which declares that it works with this %s", against));
        if (!release)
            advise(finding, NULL, "or let " SEARCH_WITH_PACKAGES " find the release that works");
        return;
    }
    if (owner && owner->manager == MANAGER_CONDA && framework && framework->manager == MANAGER_PIP)
        advise_torch_of_conda_record(finding, framework, owner);
    bool has_source = is_pip && !after(owner->version, "+") &&
                      !(known && (known->origin == ORIGIN_URL || known->origin == ORIGIN_INDEX));
    advise(
        finding,
        has_source ? package_fix(PACKAGES_REBUILD, MANAGER_PIP, NULL,
                                 split(format("%s==%s", owner->name, owner->version), ""))
                   : NULL,
        "%srebuild %s against the installed %s, without any cached build, or install the release "
        "made for it",
        or_prefix(finding), owner ? owner->name : extension->name, against);
}
