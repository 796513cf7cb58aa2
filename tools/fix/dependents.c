#include "fix/dependents.h"

#include "base/versions.h"
#include "knowledge/releases.h"
#include "knowledge/wheels.h"
#include "query/packages.h"

/* What the tables say of the installed release, if it is the default index's. */
static const struct extension_release *published_as(const struct process_group *group,
                                                    const struct distribution *package)
{
    bool is_published = package->origin <= ORIGIN_INDEX && brings_own_torch(package->name);
    return is_published
               ? extension_release(package->name, package->version, processor_for_wheels(group))
               : NULL;
}

string_list cuda_majors_of(const struct process_group *group, const struct distribution *package)
{
    const struct extension_release *published = published_as(group, package);
    if (package->cuda_majors.count)
        return package->cuda_majors;
    return split(published ? published->cuda : version_fields(cuda_in_name(package->build_tag), 1),
                 "");
}

bool is_published_for_other_gpus(const struct process_group *group,
                                 const struct distribution *package)
{
    const struct extension_release *published = published_as(group, package);
    return published && !release_fits_machine(group, published);
}

static bool has_pin_against(const struct process_group *group, const struct distribution *package,
                            const struct framework *framework, const struct framework_build *build)
{
    const struct extension_release *published = published_as(group, package);
    const struct framework_kind *kind = framework_titled(framework->title);
    /* A pasted list has no requirements. Beside another torch, it may be someone else's build. */
    if (published && has_tagged_builds(build->package) &&
        admits(published->torch, framework->version) && !admits(published->torch, build->version))
        return true;
    return ANY(each, package->requirements,
               !each->under_extra && is_package_of(kind, each->name) &&
                   distribution_named(group->python, each->name, false) &&
                   !admits(each->specifier, build->version));
}

static bool depends_on(const struct distribution *package, const struct framework *framework)
{
    const struct framework_kind *kind = framework_titled(framework->title);
    return equal(package->built_on, framework->title) ||
           (kind->pins_wheels && extension_packaged_as(package->name)) ||
           ANY(each, package->requirements, !each->under_extra && is_package_of(kind, each->name));
}

/* What the package's files are built for, if the new build or the machine is not that. A package
 * that does not depend on the framework keeps its own CUDA, so only the driver can rule it out. */
static const char *misfit_of(const struct process_group *group, const struct distribution *package,
                             const struct framework *framework, const struct framework_build *build)
{
    const char *driver = driver_cuda_version(group);
    string_list majors = cuda_majors_of(group, package);
    bool is_dependent = depends_on(package, framework);
    bool fits_cuda = is_dependent
                         ? has_string(majors, version_fields(build->cuda, 1))
                         : !driver || ANY(major, majors, driver_runs_runtime(driver, major));
    if (majors.count && !fits_cuda)
        return format("CUDA %s", join_prose(majors));
    if (is_companion(package->name) && has_tagged_builds(build->package) &&
        !equal(framework->cuda, build->cuda))
        return "another CUDA";
    if (equal(package->built_on, framework->title) &&
        !equal(version_fields(framework->version, 2), version_fields(build->version, 2)) &&
        !ANY(each, package->requirements,
             equal(each->name, build->package) && pin_of(each->specifier)))
        return format("%s %s", framework->package, version_fields(framework->version, 2));
    return is_dependent && is_published_for_other_gpus(group, package) ? "other GPUs" : NULL;
}

/* True if the installed wheel is the default index's, and was released for this very build. */
static bool is_published_for(const struct process_group *group, const struct distribution *package,
                             const struct framework_build *build)
{
    const struct extension_release *release =
        extension_release(package->name, package->version, processor_for_wheels(group));
    const char *cuda = cuda_in_name(package->build_tag);
    return release && is_companion(package->name) && package->origin == ORIGIN_INDEX &&
           has_tagged_builds(build->package) && !build->tag &&
           equal(pin_of(release->torch), build->version) &&
           (!package->build_tag || equal(cuda, build->cuda));
}

dependent_list dependents_of(const struct process_group *group, const struct framework *framework,
                             const struct framework_build *build)
{
    dependent_list dependents = {0};
    EACH (package, group->python->distributions) {
        if (is_conda_record(package) || package->origin == ORIGIN_CONDA ||
            is_nvidia_wheel(package->name) || framework_with_package(package->name))
            continue;
        struct dependent dependent = {package, has_pin_against(group, package, framework, build),
                                      misfit_of(group, package, framework, build),
                                      .replacement = NO_KNOWN_REPLACEMENT};
        if ((!dependent.has_pin && !dependent.built_for) || is_published_for(group, package, build))
            continue;
        /* The index may have someone else's package of the name that a URL gave. */
        if (has_tagged_builds(build->package) &&
            (package->origin != ORIGIN_URL || is_companion(package->name) ||
             brings_own_torch(package->name)))
            dependent.release =
                release_for_torch(group, package->name, build->version, build->cuda);
        if (dependent.release)
            dependent.replacement = REPLACED_FROM_TABLES;
        PUSH(dependents, arena_copy(&dependent, sizeof dependent));
    }
    EACH (dependent, dependents)
        if (!has_tagged_builds(dependent->package->name) &&
            ANY(other, dependents,
                other->replacement == REPLACED_FROM_TABLES &&
                    equal(other->package->name, dependent->package->brought_by)))
            dependent->replacement = REPLACED_WITH_OTHER;
    return dependents;
}

const char *warning_for_no_replacement(const struct dependent *dependent,
                                       const struct framework_build *build)
{
    const struct distribution *package = dependent->package;
    const struct extension *known = extension_packaged_as(package->name);
    const char *target = format("CUDA %s", version_fields(build->cuda, 1)), *remedy;
    if (package->built_on || known)
        target = format("%s %s and %s", build->package, build->version, target);
    if (known && known->other_builds)
        remedy = format("take its makers' build for %s from %s", target, known->other_builds);
    else if (package->origin == ORIGIN_SOURCE || package->origin == ORIGIN_URL)
        remedy = format("build it again for %s, with no cached build", target);
    else
        remedy = format("install its build for %s", target);
    return format("%s is built for %s, and this does not replace it; afterwards, %s",
                  distribution_text(package), dependent->built_for, remedy);
}
