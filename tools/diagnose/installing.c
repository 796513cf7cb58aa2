#include "diagnose/installing.h"

#include "knowledge/libraries.h"

struct remedy *with_packages(enum package_action action, const char *manager, const char *prefix,
                             string_list specifications)
{
    return NEW(struct remedy, REMEDY_PACKAGES,
               .packages = {action, manager, prefix, .install = specifications});
}

/* `version` is as pip writes it, with its operator. */
static struct remedy *with_package(enum package_action action, const struct package *package,
                                   const char *version)
{
    bool takes_version = matches_any(package->manager, "pip conda");
    return with_packages(action, package->manager, package->root,
                         split(format("%s%s", package->name, takes_version ? version : ""), ""));
}

struct remedy *reinstalling(const struct package *package)
{
    return package ? with_package(PACKAGES_REINSTALL, package,
                                  format(equal(package->manager, "conda") ? "=%s" : "==%s",
                                         package->version))
                   : NULL;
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
    const char *suffix = after(package_text(requester), "-cu");
    if (leading_number(suffix))
        return version_fields(suffix, 1);
    for (size_t i = 0; group->python && i < group->python->frameworks.count; i++)
        if (group->python->frameworks.items[i]->is_used && group->python->frameworks.items[i]->cuda)
            return group->python->frameworks.items[i]->cuda;
    EACH (library, group->libraries)
        if (cuda_major_of(library->name))
            return format("%d", cuda_major_of(library->name));
    return NULL;
}

const char *missing_requirement_for(const struct process_group *group, const char *soname)
{
    const struct cuda_library *kind = cuda_library_named(soname);
    if (!kind || !kind->pip || !group->python)
        return NULL;
    EACH (framework, group->python->frameworks)
        EACH (requirement, framework->missing_requirements)
            if (matches_any(requirement, format("%s==* %s-cu[0-9][0-9]==*", kind->pip, kind->pip)))
                return requirement;
    return NULL;
}

static const char *series_of(const char *soname)
{
    const struct cuda_library *library = cuda_library_named(soname);
    return library && library->is_packaged_by_soname ? version_fields(library_suffix(soname), 1)
                                                     : NULL;
}

/* These two are empty if any of the libraries has no such package. */
static string_list pip_packages(string_list sonames, const char *cuda)
{
    string_list words = {0};
    EACH (soname, sonames) {
        const char *package = pip_package_for(soname, leading_number(cuda)),
                   *series = series_of(soname);
        bool name_lacks_major = package && !contains(package, "-cu1") && cuda_major_of(soname) &&
                                equal(library_suffix(soname), version_fields(cuda, 1));
        if (name_lacks_major || starts_with(base_name(soname), "libnvrtc-builtins"))
            series = library_suffix(soname);
        if (!package || (starts_with(package, "nvidia-cudnn") && leading_number(series) < 8))
            return (string_list){0};
        add_unique(&words, series ? format("%s==%s.*", package, series) : package);
    }
    return words;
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

void advise_installing(struct finding *finding, string_list sonames, const char *cuda)
{
    const struct python_environment *python = finding->group->python;
    string_list pip = pip_packages(sonames, cuda), conda = conda_packages(sonames, cuda),
                titles = {0};
    EACH (soname, sonames)
        add_unique(&titles, series_of(soname) && !cuda_major_of(soname)
                                ? format("%s %s", library_title(soname), series_of(soname))
                                : library_title(soname));
    const char *what = format("%s%s", join_prose(titles), if_known(" for CUDA ", cuda, ""));
    const char *afterwards =
        "if the program still does not find it, run cudatrace again for the path";
    if (python && equal(python->kind, "conda") && conda.count)
        advise(finding, with_packages(PACKAGES_INSTALL, "conda", python->prefix, conda),
               "install %s", what);
    else if (pip.count && (python || finding->group->is_unread))
        advise(finding, with_packages(PACKAGES_INSTALL, "pip", NULL, pip), "install %s; %s", what,
               afterwards);
    else if (conda.count)
        advise(finding, with_packages(PACKAGES_INSTALL_APART, "conda", NULL, conda),
               "install %s, from NVIDIA's archive or as below, and add its lib directory to "
               "LD_LIBRARY_PATH",
               what);
    else
        advise(finding, NULL,
               "install %s from NVIDIA's archive, beside any other release, and add its lib64 "
               "directory to LD_LIBRARY_PATH",
               what);
}

void advise_upgrading(struct finding *finding, const struct library *library, const char *at_least)
{
    const struct package *owner = FIRST(library->owners);
    const char *requirement = missing_requirement_for(finding->group, library->name);
    if (requirement && !(owner && equal(owner->manager, "pip"))) {
        advise(finding, with_packages(PACKAGES_INSTALL, "pip", NULL, split(requirement, "")),
               "install the wheel that the framework requires; without it, %s stands in",
               library->path);
        return;
    }
    const char *goal = if_known(" to ", at_least, " or newer");
    if (!owner) {
        advise(finding, NULL, "upgrade %s%s; no package owns %s", library_title(library->name),
               goal, library->path);
        return;
    }
    const char *wanted = at_least ? format(">=%s", at_least) : format(">%s", owner->version);
    advise(finding, with_package(PACKAGES_UPGRADE, owner, wanted), "upgrade %s%s", owner->name,
           goal);
}

void advise_rebuilding(struct finding *finding, const struct library *extension,
                       const char *against)
{
    const struct package *owner = FIRST(extension->owners);
    advise(finding,
           owner && equal(owner->manager, "pip") ? with_package(PACKAGES_REBUILD, owner, "") : NULL,
           "rebuild %s against the installed %s, without any cached build, or install the release "
           "made for it",
           owner ? owner->name : extension->name, against);
}

/* Before CUDA 13 the compiler's wheel held ptxas alone. */
void advise_installing_compiler(struct finding *finding, const char *cuda)
{
    const struct python_environment *python = finding->group->python;
    bool is_conda = python && equal(python->kind, "conda");
    int major = leading_number(cuda);
    string_list packages =
        split(major >= 12 ? format("cuda-nvcc cuda-version=%d", major) : "cuda-nvcc", " ");
    if (python && !is_conda && major == 13)
        advise(finding,
               with_packages(PACKAGES_INSTALL, "pip", NULL, split("nvidia-cuda-nvcc==13.*", "")),
               "install the CUDA compiler, then run cudatrace again for the PATH");
    else
        advise(finding,
               with_packages(PACKAGES_INSTALL, "conda", is_conda ? python->prefix : NULL, packages),
               "install the CUDA compiler, from NVIDIA's toolkit or as below, and put its bin "
               "directory on PATH");
}
