/* Finds the frameworks that are installed, and which CUDA each was built for. */
#include "base/pattern.h"
#include "base/versions.h"
#include "knowledge/framework_builds.h"
#include "knowledge/wheels.h"
#include "system/packages/file_lists.h"
#include "system/python/environment.h"

/* Sets whether the framework has a CUDA backend, and for which CUDA and cuDNN. The sources, best
 * first, are a file that records its build, its packages' names, and the table of releases. */
static void read_build(struct root *root, struct framework *framework,
                       const struct framework_kind *kind, const struct package_index *index)
{
    bool has_backend = !kind->cuda_packages ||
                       (kind->cuda_files && find_paths(root, index->root, kind->cuda_files).count);
    const char *backend_packages = or_else(kind->cuda_packages, kind->packages);
    EACH (package, index->packages) {
        const char *name = normal_package_name(package->name);
        if (!matches_any(name, backend_packages) &&
            !matches_any(format("%s==%s", name, package->version), backend_packages))
            continue;
        has_backend = true;
        framework->cuda = or_else(cuda_in_name(package->name), framework->cuda);
    }
    const char *record =
        kind->build_file ? read_text(root, path_join(index->root, kind->build_file)) : NULL;
    framework->cuda = or_else(first_capture(record, kind->built_for, "cuda"), framework->cuda);
    has_backend &= !has_match(record, kind->built_without_cuda);
    framework->lacks_cuda_backend = !has_backend;
    /* The table is of pip's builds; conda's may be for other releases. */
    if (has_backend && framework->manager != MANAGER_CONDA) {
        struct built_for known = release_built_for(kind, framework->version, framework->cuda);
        framework->cuda = known.cuda;
        framework->cudnn = known.cudnn;
    }
}

static bool is_used(struct root *root, const struct process_group *group,
                    const struct framework_kind *kind, const char *site)
{
    EACH (request, group->requests) {
        const char *path = or_else(request->path, request->name);
        if (request->kind != REQUEST_DLOPEN)
            continue;
        if (site_packages_of(path)
                ? framework_owning_path(path) == kind &&
                      same_file(root, site_packages_of(path), site)
                : matches_any(until(module_of_file(site, path), "."), kind->directories))
            return true;
    }
    return false;
}

/* NULL if it is not installed. Of two packages for it, one with "gpu" in its name is chosen. */
static struct framework *framework_in(struct root *root, dependency_list needs,
                                      const struct package_index *index,
                                      const struct framework_kind *kind)
{
    const struct package *chosen = NULL;
    EACH (package, index->packages)
        if (matches_any(normal_package_name(package->name), kind->packages) &&
            (!chosen || contains(package->name, "gpu")))
            chosen = package;
    if (!chosen)
        return NULL;
    bool is_condas = starts_with(dist_info_text(root, chosen, "INSTALLER"), "conda") ||
                     conda_owner_of(root, chosen);
    struct framework *framework = NEW(struct framework, kind->title, chosen->name, chosen->version,
                                      .manager = is_condas ? MANAGER_CONDA : MANAGER_PIP);
    read_build(root, framework, kind, index);
    EACH (need, needs) {
        if (need->installed || need->is_optional)
            continue;
        /* A plug-in lacks a part if one of the framework's packages requires another of them. */
        if (kind->has_cuda_plugin && framework_with_package(need->name) == kind &&
            framework_with_package(need->by->name) == kind)
            add_unique(&framework->missing_plugin_packages, need->name);
        if (framework->manager == MANAGER_PIP && is_nvidia_wheel(need->name) &&
            equal(need->by->name, normal_package_name(chosen->name)) &&
            lower_bound_of(need->specifier))
            add_unique(&framework->missing_requirements, specification_of(need));
    }
    return framework;
}

void find_installed_frameworks(struct root *root, struct process_group *group, string_list sites)
{
    dependency_list needs = dependencies_in(group->python);
    EACH (site, sites)
        for (const struct framework_kind *kind = framework_kinds;
             kind < framework_kinds + framework_kind_count; kind++) {
            struct framework *framework = framework_in(root, needs, pip_index(root, site), kind);
            if (framework)
                PUSH(group->python->frameworks, framework)->is_used =
                    is_used(root, group, kind, site);
        }
}
