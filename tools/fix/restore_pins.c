#include "fix/restore_pins.h"

#include "base/versions.h"
#include "knowledge/extensions.h"
#include "knowledge/releases.h"
#include "knowledge/wheels.h"
#include "query/copies.h"
#include "query/gpu.h"
#include "query/packages.h"

#define MOST_PINS_NAMED 3

/* `version` has its operator, as in "==1.0". Only pip and conda are given a version. */
static const char *specification(const struct package *package, const char *version)
{
    return format("%s%s", package->name, is_pip_or_conda(package->manager) ? version : "");
}

const char *exact_pin(const struct framework *framework)
{
    return format("%s==%s", framework->package, framework->version);
}

struct fix *reinstall_fix(const struct process_group *group, const struct library *file,
                          const struct package *package)
{
    if (!package)
        return NULL;
    bool is_pip = package->manager == MANAGER_PIP;
    const char *name = normal_package_name(package->name),
               *tag = is_pip ? after(package->version, "+") : NULL;
    const struct distribution *known = distribution_named(group->python, name, false);
    if ((tag && !own_index_url(name, tag)) || (is_pip && known && known->origin == ORIGIN_URL))
        return NULL;
    struct fix *fix =
        package_fix(PACKAGES_INSTALL, package->manager, package->root, (string_list){0});
    PUSH(fix->packages.reinstall,
         specification(package, format(is_pip ? "==%s" : "=%s", package->version)));
    use_index(&fix->packages, own_index_url(name, tag));
    fix->packages.bypasses_cache = !is_gone(file) && !has_colliding_owners(file);
    return fix;
}

struct fix *restore_conda_fix(const struct distribution *replaced)
{
    struct fix *fix = conda_fix(replaced->root, (string_list){0});
    PUSH(fix->packages.remove, or_else(replaced->replaced_by, replaced->name));
    PUSH(fix->packages.reinstall, format("%s=%s", replaced->name, replaced->replaced_version));
    return fix;
}

/* Without a bound on cuda-version, conda takes the newest of everything. */
static void keep_cuda_major(const struct process_group *group, const struct library *library,
                            string_list *specifications)
{
    const struct distribution *own = distribution_named(group->python, "cuda-version", true);
    int major = cuda_major_of(library->name)
                    ?: leading_number(own ? own->version : cuda_in_use(group, library));
    if (major)
        add_unique(specifications, format("cuda-version=%d", major));
}

const char *bounded_specification(const struct process_group *group,
                                  const struct dependency *dependency)
{
    string_list bounds = {0};
    const char *limit = first_cudnn_without(oldest_gpu(group));
    EACH (other, dependencies_in(group->python))
        if (equal(other->name, dependency->name) &&
            !are_in_same_framework(other->by, dependency->by) && !is_conda_record(other->by) &&
            !pin_of(dependency->tolerance) &&
            specifiers_overlap(other->tolerance, dependency->tolerance))
            EACH (clause, split(other->tolerance, ","))
                add_unique(&bounds, clause);
    if (limit && contains(dependency->name, "cudnn") && !pin_of(dependency->specifier) &&
        admits(dependency->tolerance, limit))
        add_unique(&bounds, format("<%s", limit));
    if (!bounds.count)
        return specification_of(dependency);
    EACH (clause, split(dependency->tolerance, ","))
        add_unique(&bounds, clause);
    return format("%s%s", dependency->name, join(bounds, ","));
}

struct fix *change_package_fix(const struct process_group *group,
                               const struct distribution *package, const char *specifier)
{
    const char *wanted = format("%s%s", package->name, specifier);
    if (package->origin == ORIGIN_URL)
        return NULL;
    if (package->origin == ORIGIN_CONDA || is_conda_record(package))
        return conda_fix(group->python->prefix, STRING_LIST(wanted));
    struct fix *fix = pip_fix(
        STRING_LIST(bounded_specification(group, dependency_on(group, NULL, wanted, false))));
    const struct framework *torch = installed_framework(group, framework_with_package("torch"));
    if (torch && torch->manager == MANAGER_PIP && !equal(package->name, "torch") &&
        !is_companion(package->name) &&
        ANY(each, package->requirements, equal(each->name, "torch") && !each->under_extra))
        PUSH(fix->packages.install, exact_pin(torch));
    return fix;
}

struct fix *upgrade_package_fix(const struct process_group *group,
                                const struct distribution *package)
{
    return change_package_fix(group, package, format(">%s", package->version));
}

/* Installs the unmet dependencies, and the wheels that the framework lacks. Where those are many,
 * it installs the framework at its own version, which does the same and is shorter to read. */
static struct fix *restore_fix(const struct process_group *group, const struct framework *framework,
                               dependency_list unmet)
{
    string_list all = {0}, in_project_file = {0};
    EACH (dependency, unmet) {
        add_unique(&all, bounded_specification(group, dependency));
        add_unique(&in_project_file,
                   declaration_in_project(dependency->installed) ? LAST(all) : NULL);
    }
    for (size_t i = 0; framework && i < framework->missing_requirements.count; i++)
        add_unique(&all, framework->missing_requirements.items[i]);
    if (framework && all.count > MOST_PINS_NAMED && pins_wheels(group, framework)) {
        all = in_project_file;
        PUSH(all, exact_pin(framework));
    }
    /* Without a pin, changing torchvision or the like would change torch too. */
    const struct framework *torch = installed_framework(group, framework_with_package("torch"));
    if (torch &&
        ANY(dependency, unmet, is_companion(dependency->name) && !is_conda_record(dependency->by)))
        add_unique(&all, exact_pin(torch));
    struct fix *fix = pip_fix(all);
    fix->packages.keeps = framework ? framework->title : NULL;
    return fix;
}

/* True if conda installed the package, and knows it by the name that pip does. */
static bool can_conda_restore(const struct process_group *group, const struct dependency *need)
{
    return need->installed && need->installed->origin == ORIGIN_CONDA && !need->extras &&
           distribution_named(group->python, need->name, true);
}

void advise_restoring(struct finding *finding, dependency_list unmet)
{
    const struct process_group *group = finding->group;
    const struct distribution *user = unmet.items[0]->by;
    struct fix *fix =
        restore_fix(group, is_conda_record(user) ? NULL : framework_of_package(group, user), unmet);
    /* pip would write over conda's files. */
    bool needs_conda = fix->packages.install.count == unmet.count &&
                       !ANY(need, unmet, !can_conda_restore(group, need));
    if (is_conda_record(user) || needs_conda) {
        fix->packages.manager = MANAGER_CONDA;
        fix->packages.prefix = is_conda_record(user) ? user->root : group->python->prefix;
        keep_cuda_major(group, &(struct library){0}, &fix->packages.install);
    }
    /* conda may have no build of what is asked for, but it has the set that it installed. */
    const struct distribution *replaced = FIND(each, group->python->distributions,
                                               needs_conda && equal(each->replaced_by, user->name));
    if (replaced)
        advise(finding, restore_conda_fix(replaced),
               "go back to conda's %s %s, which pip wrote over", replaced->name,
               replaced->replaced_version);
    advise(finding, fix, "%srestore what %s asks for", replaced ? "or " : "",
           distribution_text(user));
}

bool advise_pinned_wheels(struct finding *finding, string_list sonames)
{
    const char *pinned = FIND(soname, sonames, framework_lacking_wheel(finding->group, soname));
    const struct framework *framework = framework_lacking_wheel(finding->group, pinned);
    if (pinned)
        advise(finding, restore_fix(finding->group, framework, (dependency_list){0}),
               "install what %s asks for", framework_text(framework));
    return pinned != NULL;
}

/* ">=9.5,<10". The ceiling keeps out the next major, which has another soname or another CUDA. */
static const char *upgrade_specifier(const struct library *library, const char *at_least)
{
    const struct package *owner = library->owners.items[0];
    const struct cuda_library *kind = library_packaged_as(owner->name);
    bool needs_ceiling = kind && (kind->is_packaged_by_soname || !cuda_major_in_name(owner->name));
    return format("%s%s", at_least ? format(">=%s", at_least) : format(">%s", owner->version),
                  needs_ceiling ? format(",<%d", leading_number(owner->version) + 1) : "");
}

void advise_upgrading(struct finding *finding, const struct library *library, const char *at_least)
{
    const struct process_group *group = finding->group;
    const struct package *owner = FIRST(library->owners);
    if (!(owner && owner->manager == MANAGER_PIP) &&
        advise_pinned_wheels(finding, split(library->name, "")))
        return;
    const char *goal = if_known(" to ", at_least, " or newer");
    if (!owner) {
        advise(finding, NULL, "upgrade %s%s; no package owns %s", library_title(library->name),
               goal, library->path);
        return;
    }
    bool is_conda = owner->manager == MANAGER_CONDA, is_pip = owner->manager == MANAGER_PIP;
    const char *wanted = specification(owner, upgrade_specifier(library, at_least));
    const struct dependency *dependency = dependency_on(group, NULL, wanted, is_conda),
                            *blocker = is_pip ? conflicting_dependency(group, dependency) : NULL;
    if (blocker) {
        advise(finding, NULL,
               "use a build of %s for %s %s, or upgrade %s; it asks for %s, so that cannot be "
               "upgraded alone",
               library_title(finding->needed_by), owner->name, owner->version,
               distribution_text(blocker->by), specification_of(blocker));
        return;
    }
    string_list packages = split(is_pip ? bounded_specification(group, dependency) : wanted, "");
    if (is_conda && is_cuda_library(library->name))
        keep_cuda_major(group, library, &packages);
    advise(finding, package_fix(PACKAGES_UPGRADE, owner->manager, owner->root, packages),
           "upgrade %s%s", owner->name, goal);
}
