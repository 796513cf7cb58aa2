#include "fix/install_library.h"

#include "base/pattern.h"
#include "base/versions.h"
#include "fix/environment.h"
#include "fix/platform.h"
#include "fix/restore_pins.h"
#include "knowledge/wheels.h"
#include "query/packages.h"

/* "9" for libcudnn.so.9; NULL where the soname does not bound the version of the package. */
static const char *series_of(const char *soname)
{
    const struct cuda_library *library = cuda_library_named(soname);
    return library && library->is_packaged_by_soname ? version_fields(library_suffix(soname), 1)
                                                     : NULL;
}

/* The dependency to meet for this wheel: a framework's own, if it has one that fits the soname. */
static const struct dependency *dependency_for_wheel(const struct process_group *group,
                                                     const char *wheel)
{
    const struct dependency *plain = dependency_on(group, NULL, wheel, false);
    const struct dependency *declared =
        FIND(dependency, dependencies_in(group->python),
             equal(dependency->name, plain->name) && framework_of_package(group, dependency->by) &&
                 !is_conda_record(dependency->by) && lower_bound_of(dependency->specifier) &&
                 admits(plain->specifier, lower_bound_of(dependency->specifier)));
    return declared && !plain->installed ? declared : plain;
}

/* Empty if any of the libraries has no wheel. */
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
            PUSH(wheels, dependency_for_wheel(group, wheel));
    }
    return wheels;
}

/* The framework that asked for the library, itself or through a helper such as ctypes. */
static const struct framework *requesting_framework(const struct finding *finding, const char *cuda)
{
    const struct framework_kind *owner = framework_owning_path(finding->needed_by);
    EACH (framework, frameworks_in(finding->group)) {
        const struct framework_kind *kind = framework_titled(framework->title);
        bool may_open = is_framework_loaded(finding->group, framework) &&
                        matches_any(library_stem(finding->library), kind->opens);
        if ((owner ? kind == owner : may_open) &&
            leading_number(framework->cuda) == leading_number(cuda))
            return framework;
    }
    return NULL;
}

/* The framework's extras ask for something that pip's default index lacks. */
static bool has_broken_extras(const struct process_group *group, const struct framework *framework)
{
    return ANY(build, builds_of(framework_titled(framework->title), processor_for_wheels(group)),
               equal(build->package, normal_package_name(framework->package)) &&
                   equal(build->version, framework->version) && !build->extras);
}

/* Every wheel that the framework will ask for, and not only those that it has missed so far. None
 * if they would conflict with another framework's pins. */
static dependency_list wheels_of_extras(const struct process_group *group,
                                        const struct framework *framework)
{
    if (!framework || other_pinning_framework(group, framework))
        return (dependency_list){0};
    return FILTER(each, dependencies_of(group, framework),
                  each->is_optional && is_nvidia_wheel(each->name) && !is_conda_record(each->by) &&
                      !starts_with(each->name, "tensorrt"));
}

/* "tensorflow[and-cuda]==2.19.0" */
static const char *with_cuda_extras(const struct distribution *package)
{
    string_list extras = {0};
    EACH (requirement, package->requirements)
        if (is_cuda_extra(requirement->under_extra))
            add_unique(&extras, requirement->under_extra);
    return format("%s[%s]==%s", package->name, join(extras, ","), package->version);
}

static bool is_among(const struct dependency *wheel, dependency_list wheels)
{
    const struct cuda_library *library = library_packaged_as(wheel->name);
    return ANY(each, wheels,
               equal(each->name, wheel->name) ||
                   (is_meta_package(each->name) && library && library->origin == FROM_TOOLKIT) ||
                   (library && library_packaged_as(each->name) &&
                    wheel_requires_library(library_packaged_as(each->name), library)));
}

/* Adds the wheels' directories to LD_LIBRARY_PATH, for a framework that does not search them. */
static void put_on_path(const struct finding *finding, struct fix *fix, dependency_list wheels,
                        int cuda_major)
{
    string_list entries = variable_entries(finding->group, "LD_LIBRARY_PATH");
    const char *site =
        or_else(site_packages_of(finding->needed_by), FIRST(finding->group->python->sites));
    if (!site || strpbrk(site, ":;$"))
        return;
    EACH (wheel, wheels)
        if (library_packaged_as(wheel->name))
            add_unique(&entries, path_join(site, directory_of_wheel(wheel->name, cuda_major)));
    set_variable(&fix->changes, "LD_LIBRARY_PATH", join(entries, ":"));
}

const char *directory_in_wheel(const struct process_group *group, const char *wheel, int major)
{
    const char *directory = directory_of_wheel(normal_package_name(wheel), major);
    if (!is_windows(group->machine))
        return directory;
    bool is_shared = starts_with(directory, format("nvidia/cu%d", major));
    return replace_all(format("%s/bin%s", directory_of(directory), is_shared ? "/x86_64" : ""), "/",
                       "\\");
}

struct fix *own_directory_fix(const struct process_group *group, string_list wheels, int cuda_major)
{
    struct fix *fix = package_fix(
        PACKAGES_NEW_PREFIX, MANAGER_PIP,
        replace_matches(replace_all(join(wheels, "-"), ".*", ""), "[=<>,]++", "-"), wheels);
    EACH (wheel, wheels)
        PUSH(fix->search_directories, directory_in_wheel(group, wheel, cuda_major));
    return fix;
}

static void advise_wheels(struct finding *finding, dependency_list wheels, const char *cuda,
                          const char *what)
{
    const struct process_group *group = finding->group;
    const struct framework *user = requesting_framework(finding, cuda);
    dependency_list of_extras = wheels_of_extras(group, user);
    if (!ANY(wheel, wheels, is_among(wheel, of_extras)))
        of_extras.count = 0;
    const char *with_extras = of_extras.count && !has_broken_extras(group, user)
                                  ? with_cuda_extras(of_extras.items[0]->by)
                                  : NULL;
    const string_list missing = MAP_TO_STRINGS(wheel, wheels, specification_of(wheel));
    PUSH_ALL(wheels, of_extras);
    string_list specifications = split(with_extras, "");
    EACH (wheel, wheels) {
        const struct dependency *blocker = conflicting_dependency(group, wheel);
        if (blocker) {
            advise(
                finding, own_directory_fix(group, missing, leading_number(cuda)),
                "install %s into a directory of its own, and put that on "
                "LD_LIBRARY_PATH; in this environment, the wheel would break %s, which asks for %s",
                what, distribution_text(blocker->by), specification_of(blocker));
            return;
        }
        const char *specification = bounded_specification(group, wheel);
        if (!with_extras || !is_among(wheel, of_extras) ||
            !equal(specification, specification_of(wheel)))
            add_unique(&specifications, specification);
    }
    struct fix *fix = pip_fix(specifications);
    fix->packages.keeps = user ? user->title : NULL;
    const char *releases = user ? framework_titled(user->title)->needs_wheels_on_path : NULL;
    if (releases && admits(releases, user->version))
        put_on_path(finding, fix, wheels, leading_number(cuda));
    if (!user)
        what = format("%s; if the program still does not find it, run cudatrace again for the path",
                      what);
    else if (of_extras.count)
        what = format("the CUDA %d wheels that %s asks for", leading_number(cuda), user->title);
    advise(finding, fix, "install %s%s", what,
           fix->changes.count ? ", and put them on LD_LIBRARY_PATH" : "");
}

/* Empty if any of the libraries has no conda package. */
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
    const char *words = replace_matches(join(packages, " "), "( \\S+-dev)+", " dev"),
               *name = replace_matches(words, "[^\\w.]+", "-");
    return package_fix(PACKAGES_NEW_PREFIX, MANAGER_CONDA, format("conda-%s", name), packages);
}

/* The first that applies: the wheels that a framework pins, conda in a conda environment, wheels
 * in any other, a new conda prefix, and NVIDIA's archive. */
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
        advise(finding, conda_fix(python->prefix, conda), "install %s", what);
    else if (pip.count && (python || finding->group->files_not_inspected))
        advise_wheels(finding, pip, cuda, what);
    else if (conda.count)
        advise(finding, new_prefix_fix(conda),
               "install %s, from NVIDIA's archive or conda-forge, and add its lib directory to "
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
    const struct machine *machine = finding->group->machine;
    bool is_debian = machine->system_installer == SYSTEM_INSTALLER_APT;
    string_list packages = split(is_debian ? of_debian : of_others, " ");
    advise(finding, package_fix(PACKAGES_INSTALL, MANAGER_UNKNOWN, NULL, packages), "install %s%s",
           what, machine->container ? "; add it to the image too" : "");
}
