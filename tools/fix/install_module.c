#include "fix/install_module.h"

#include "base/versions.h"
#include "fix/restore_pins.h"
#include "fix/switch_build.h"
#include "knowledge/python_modules.h"
#include "knowledge/releases.h"

/* The packages of one project, such as py-xgboost and libxgboost, are released together, and may
 * name each other by build alone. */
static const char *conda_specification(const struct distribution *user,
                                       const struct requirement *absent)
{
    if (!lower_bound_of(absent->specifier) &&
        ANY(module, user->modules, contains(absent->name, module)))
        return format("%s=%s", absent->name, user->version);
    return lower_bound_of(absent->specifier)
               ? specification_of(
                     NEW(struct dependency, user, absent->name, .specifier = absent->specifier))
               : absent->name;
}

/* All that the package requires and lacks, since one command should be enough. */
static struct fix *requirements_fix(const struct process_group *group, const struct audit *audit)
{
    const struct requirement *absent = audit->absent_requirement;
    const struct distribution *user =
        FIND(each, audit->involved, CONTAINS(each->requirements, absent));
    if (is_conda_record(user))
        return conda_fix(user->root, STRING_LIST(conda_specification(user, absent)));
    string_list wanted = STRING_LIST(
        bounded_specification(group, NEW(struct dependency, user, absent->name, absent->specifier,
                                         absent->extras, .tolerance = absent->specifier)));
    EACH (need, dependencies_in(group->python))
        if (need->by == user && !need->installed && !need->is_optional &&
            !equal(need->name, absent->name))
            add_unique(&wanted, bounded_specification(group, need));
    return pip_fix(wanted);
}

/* The CUDA major that the other packages use, or else the newest that the driver and GPU can. */
static int cuda_major_to_install(const struct process_group *group)
{
    const struct framework *other =
        FIND(each, frameworks_in(group), each->cuda && !is_cpu_only(each));
    const char *driver = driver_cuda_version(group),
               *last = last_release_for_gpu(oldest_gpu(group));
    if (other)
        return leading_number(other->cuda);
    int major =
        leading_number(last && (!driver || compare_versions(last, driver) < 0) ? last : driver);
    return major > newest_known_cuda_major() ? newest_known_cuda_major() : major;
}

static struct fix *known_package_fix(const struct process_group *group, const char *package,
                                     bool is_for_gpu)
{
    const struct framework *torch = installed_framework(group, framework_with_package("torch"));
    if (torch && torch->manager == MANAGER_PIP && is_companion(package))
        return match_extensions_fix(
            group, torch,
            LIST_OF(dependency_list,
                    NEW(struct dependency, .by = NEW(struct distribution, .name = package))));
    struct fix *fix = pip_fix(
        STRING_LIST(bounded_specification(group, dependency_on(group, NULL, package, false))));
    if (strchr(package, '['))
        fix->packages.install.items[0] = package;
    if (torch && torch->manager == MANAGER_PIP && is_for_gpu) /* or the installer may replace it */
        PUSH(fix->packages.install, exact_pin(torch));
    return fix;
}

void advise_installing_module(struct finding *finding, const struct audit *audit, const char *lead)
{
    const struct process_group *group = finding->group;
    const char *module = audit->absent_module;
    const struct requirement *declared = audit->absent_requirement;
    const struct known_module *known = known_module(module);
    const struct framework_kind *framework =
        known && known->package ? framework_with_package(replace_all(known->package, "%d", "12"))
                                : NULL;
    int major = cuda_major_to_install(group);
    if (declared && !(declared->under_extra && known && known->is_for_gpu)) {
        advise(finding, requirements_fix(group, audit), "%sinstall %s, which %s asks for%s", lead,
               declared->name, or_else(audit->raiser ? audit->raiser->name : NULL, "a package"),
               if_known(" under its extra ", declared->under_extra, ""));
    } else if (framework) {
        advise_first_build(finding, framework, major, lead);
    } else if (known && known->package) {
        const char *package =
            replace_all(known->package, "%d", format("%d", major ?: OLDEST_CUDA_IN_WIDE_USE));
        bool is_guess = !major && !equal(package, known->package);
        advise(finding, known_package_fix(group, package, known->is_for_gpu), "%sinstall %s%s%s",
               lead, normal_package_name(package),
               if_known(" from before release ", after(package, "<"), ", which removed it"),
               is_guess ? ", which is for CUDA 12" : "");
    } else {
        advise(finding, NULL, "%sinstall the package that provides %s, as %s's install guide says",
               lead, module, known || !audit->raiser ? module : audit->raiser->name);
    }
}
