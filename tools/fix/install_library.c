#include "fix/install_library.h"

#include "base/pattern.h"
#include "base/versions.h"
#include "fix/environment.h"
#include "fix/restore_pins.h"
#include "knowledge/wheels.h"
#include "query/packages.h"

struct fix *package_fix(enum package_action action, enum package_manager manager,
                        const char *prefix, string_list specifications)
{
    return NEW(struct fix, FIX_PACKAGES,
               .packages = {action, manager, prefix, .install = specifications});
}

struct release_range release_wanted_by(string_list sonames)
{
    struct release_range wanted = {0};
    EACH (soname, sonames) {
        struct release_range range = cuda_releases_of(soname);
        if (!range.first || !releases_overlap(wanted, range))
            continue;
        if (!wanted.first || compare_versions(range.first, wanted.first) > 0)
            wanted.first = range.first;
        if (!wanted.last || compare_versions(range.last, wanted.last) < 0)
            wanted.last = range.last;
    }
    return wanted;
}

const char *release_to_install(struct release_range wanted, const char *in_use)
{
    int major = leading_number(in_use), first = leading_number(wanted.first),
        last = leading_number(wanted.last);
    if (!wanted.first)
        return major >= 12 ? version_fields(in_use, 1) : in_use;
    if (first != last)
        return major >= first && major <= last ? version_fields(in_use, 1) : NULL;
    return first >= 12 && !equal(wanted.first, wanted.last) ? version_fields(wanted.first, 1)
                                                            : wanted.last;
}

const char *cuda_in_use(const struct process_group *group, const struct library *requester)
{
    EACH (name, requester->needs)
        if (cuda_major_of(name))
            return format("%d", cuda_major_of(name));
    int major = requester->owners.count ? cuda_major_in_name(requester->owners.items[0]->name) : 0;
    return major ? format("%d", major) : cuda_of_stack(group);
}

const char *cuda_of_stack(const struct process_group *group)
{
    for (size_t i = 0; group->python && i < group->python->frameworks.count; i++)
        if (group->python->frameworks.items[i]->is_used && group->python->frameworks.items[i]->cuda)
            return group->python->frameworks.items[i]->cuda;
    EACH (library, group->libraries)
        if (cuda_major_of(library->name))
            return format("%d", cuda_major_of(library->name));
    return NULL;
}

static const char *series_of(const char *soname)
{
    const struct cuda_library *library = cuda_library_named(soname);
    return library && library->is_packaged_by_soname ? version_fields(library_suffix(soname), 1)
                                                     : NULL;
}

/* As a framework asks for it under an extra, or else as the soname does. */
static const struct dependency *need_of_wheel(const struct process_group *group, const char *wheel)
{
    const struct dependency *plain = dependency_on(group, NULL, wheel, false);
    dependency_list needs = dependencies_in(group->python);
    const struct dependency *declared =
        FIND(need, needs,
             equal(need->name, plain->name) && framework_of_package(group, need->by) &&
                 !is_conda_record(need->by) && lower_bound_of(need->specifier) &&
                 admits(plain->specifier, lower_bound_of(need->specifier)));
    return declared && !plain->installed ? declared : plain;
}

/* These two are empty if any of the libraries has no such package. */
static dependency_list pip_packages(const struct process_group *group, string_list sonames,
                                    const char *cuda)
{
    dependency_list wheels = {0};
    string_list seen = {0};
    EACH (soname, sonames) {
        const char *wheel = wheel_for(soname, leading_number(cuda));
        if (!wheel)
            return (dependency_list){0};
        if (add_unique(&seen, wheel))
            PUSH(wheels, need_of_wheel(group, wheel));
    }
    return wheels;
}

/* The one that asked for the library, itself or through a helper such as ctypes. */
static const struct framework *framework_asking(const struct finding *finding, const char *cuda)
{
    const struct process_group *group = finding->group;
    const struct framework_kind *owner = framework_owning_path(finding->needed_by);
    for (size_t i = 0; group->python && i < group->python->frameworks.count; i++) {
        const struct framework *framework = group->python->frameworks.items[i];
        const struct framework_kind *kind = framework_titled(framework->title);
        bool is_asking = owner ? kind == owner
                               : kind && is_framework_loaded(group, framework) &&
                                     matches_any(library_stem(finding->library), kind->opens);
        if (is_asking && leading_number(framework->cuda) == leading_number(cuda))
            return framework;
    }
    return NULL;
}

/* A framework's own extras bring all that it will ask for, and not only what it has so far. NULL
 * if it has none, or they would fight a neighbour's pins. */
static const char *with_cuda_extras(const struct process_group *group,
                                    const struct framework *framework, dependency_list *wheels)
{
    dependency_list needs = dependencies_in(group->python);
    const struct distribution *package = NULL;
    string_list extras = {0};
    EACH (need, needs) {
        if (need->is_optional && is_nvidia_wheel(need->name) && !is_conda_record(need->by) &&
            framework_of_package(group, need->by) == framework &&
            !other_pinning_framework(group, framework)) {
            package = need->by;
            PUSH(*wheels, need);
        }
    }
    for (size_t i = 0; package && i < package->requirements.count; i++)
        if (is_cuda_extra(package->requirements.items[i]->under_extra))
            add_unique(&extras, package->requirements.items[i]->under_extra);
    return package ? format("%s[%s]==%s", package->name, join(extras, ","), package->version)
                   : NULL;
}

/* A wheel's directory is on no search path. Most frameworks look there themselves. */
static void put_on_path(const struct finding *finding, struct fix *fix, dependency_list wheels,
                        int cuda_major)
{
    string_list entries = variable_entries(finding->group, "LD_LIBRARY_PATH");
    const char *site = site_packages_of(finding->needed_by);
    EACH (wheel, wheels)
        if (site && library_packaged_as(wheel->name))
            add_unique(&entries, path_join(site, directory_of_wheel(wheel->name, cuda_major)));
    if (site && !strpbrk(site, ":;$"))
        set_variable(&fix->changes, "LD_LIBRARY_PATH", join(entries, ":"));
}

static void advise_wheels(struct finding *finding, dependency_list wheels, const char *cuda,
                          const char *what)
{
    const struct process_group *group = finding->group;
    const struct framework *user = framework_asking(finding, cuda);
    const char *whole = user ? with_cuda_extras(group, user, &wheels) : NULL;
    string_list specifications = split(whole, "");
    EACH (wheel, wheels) {
        const struct dependency *blocker = conflicting_dependency(group, wheel);
        if (blocker) {
            advise(finding, NULL,
                   "install %s outside this environment, and add its directory to "
                   "LD_LIBRARY_PATH; the wheel would break %s, which asks for %s",
                   what, distribution_text(blocker->by), specification_of(blocker));
            return;
        }
        const char *specification = bounded_specification(group, wheel);
        if (!whole || !equal(specification, specification_of(wheel)))
            add_unique(&specifications, specification);
    }
    struct fix *fix = package_fix(PACKAGES_INSTALL, MANAGER_PIP, NULL, specifications);
    fix->packages.keeps = user ? user->title : NULL;
    if (user && framework_titled(user->title)->needs_wheels_on_path)
        put_on_path(finding, fix, wheels, leading_number(cuda));
    if (!user)
        what = format("%s; if the program still does not find it, run cudatrace again for the path",
                      what);
    else if (whole)
        what = format("the CUDA %d wheels that %s asks for", leading_number(cuda), user->title);
    advise(finding, fix, "install %s%s", what,
           fix->changes.count ? ", and put them on LD_LIBRARY_PATH" : "");
}

static string_list conda_packages(string_list sonames, const char *cuda)
{
    string_list words = {0};
    int major = leading_number(cuda);
    EACH (soname, sonames) {
        const char *package = conda_package_for(soname, major),
                   *series = equal(package, "cudatoolkit") ? cuda : series_of(soname);
        if (!package)
            return (string_list){0};
        add_unique(&words, series ? format("%s=%s", package, series) : package);
    }
    if (major)
        add_unique(&words, format(major >= 12 ? "cuda-version=%s" : "cudatoolkit=%s", cuda));
    bool predates_conda_forge = major && compare_versions(cuda, "9.2") < 0;
    return predates_conda_forge ? (string_list){0} : words;
}

/* conda would wipe a prefix that exists, so each set of packages has its own. */
struct fix *new_prefix_fix(string_list packages)
{
    const char *name = replace_matches(join(packages, "-"), "[^\\w.]+", "-");
    return package_fix(PACKAGES_NEW_PREFIX, MANAGER_CONDA, format("conda-%s", name), packages);
}

void advise_installing(struct finding *finding, string_list sonames, const char *cuda)
{
    const struct python_environment *python = finding->group->python;
    if (advise_pinned_wheels(finding, sonames))
        return;
    dependency_list pip = pip_packages(finding->group, sonames, cuda);
    string_list conda = conda_packages(sonames, cuda), titles = {0};
    EACH (soname, sonames)
        add_unique(&titles, series_of(soname) && !cuda_major_of(soname)
                                ? format("%s %s", library_title(soname), series_of(soname))
                                : library_title(soname));
    const char *what = format("%s%s", join_prose(titles), if_known(" for CUDA ", cuda, ""));
    if (python && python->kind == ENVIRONMENT_CONDA && conda.count)
        advise(finding, package_fix(PACKAGES_INSTALL, MANAGER_CONDA, python->prefix, conda),
               "install %s", what);
    else if (pip.count && (python || finding->group->files_not_inspected))
        advise_wheels(finding, pip, cuda, what);
    else if (conda.count)
        advise(finding, new_prefix_fix(conda),
               "install %s, from NVIDIA's archive or as below, and add its lib directory to "
               "LD_LIBRARY_PATH",
               what);
    else
        advise(finding, NULL,
               "install %s from NVIDIA's archive, beside any other release, and add its lib64 "
               "directory to LD_LIBRARY_PATH",
               what);
}

void advise_system_package(struct finding *finding, const char *of_debian, const char *of_others,
                           const char *what)
{
    bool is_debian = finding->group->machine->system_installer == SYSTEM_INSTALLER_APT;
    advise(finding,
           package_fix(PACKAGES_INSTALL, is_debian ? MANAGER_DPKG : MANAGER_RPM, NULL,
                       split(is_debian ? of_debian : of_others, " ")),
           "install %s%s", what,
           finding->group->machine->container ? "; add it to the image too" : "");
}
