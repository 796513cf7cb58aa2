/* Words the advice to change a build. switch_build.c makes the change to the packages. */
#include "fix/switch_build.h"

#include "base/versions.h"
#include "fix/conda_builds.h"
#include "fix/dependents.h"
#include "fix/restore_pins.h"
#include "knowledge/releases.h"
#include "knowledge/wheels.h"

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

/* Moves pip's PyTorch to a release that conda's record of the extension allows. */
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

/* An extension from an index is changed to another release; one built from source is rebuilt. */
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
