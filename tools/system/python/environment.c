#include "system/python/environment.h"

#include "base/pattern.h"
#include "base/versions.h"
#include "knowledge/framework_builds.h"
#include "knowledge/wheels.h"
#include "system/packages/file_lists.h"
#include "system/python/gpu_packages.h"
#include "system/python/installer.h"

static void add_sites(struct root *root, struct python_environment *python, const char *prefix)
{
    static const char *const patterns[] = {
        "lib/python*/site-packages", "lib64/python*/site-packages", "lib/python*/dist-packages",
        "local/lib/python*/dist-packages"};
    EACH_ROW (pattern, patterns) {
        string_list sites = find_paths(root, prefix, *pattern);
        EACH (site, sites) {
            /* conda links python3.1 to python3.11, and venv links lib64 to lib. */
            bool is_alias =
                link_target(root, directory_of(site)) ||
                (contains(*pattern, "lib64") && link_target(root, path_join(prefix, "lib64")));
            if (!is_alias)
                add_unique(&python->sites, site);
        }
    }
}

struct python_environment *python_environment_at(struct root *root, const char *prefix)
{
    struct python_environment *python =
        NEW(struct python_environment, .kind = ENVIRONMENT_SYSTEM, .prefix = prefix);
    const char *settings = read_text(root, path_join(prefix, "pyvenv.cfg"));
    if (settings) {
        python->kind = starts_with(settings, "uv =") || contains(settings, "\nuv =")
                           ? ENVIRONMENT_UV
                           : ENVIRONMENT_VENV;
    } else if (is_directory(root, path_join(prefix, "conda-meta"))) {
        python->kind = ENVIRONMENT_CONDA;
    } else {
        python->is_externally_managed =
            find_paths(root, prefix, "lib*/python*/EXTERNALLY-MANAGED").count;
    }
    python->interpreter = or_else(find_on_path(root, "python", path_join(prefix, "bin"), NULL),
                                  find_on_path(root, "python3", path_join(prefix, "bin"), NULL));
    add_sites(root, python, prefix);
    if (matches_any(base_name(prefix), "site-packages dist-packages"))
        add_unique(&python->sites, prefix);
    python->version = first_capture(
        format("%s %s", real_path(root, python->interpreter), join(python->sites, " ")),
        "/python(?<version>\\d\\.\\d+)", "version");
    return python->sites.count || python->kind != ENVIRONMENT_SYSTEM ? python : NULL;
}

static struct python_environment *environment_holding(struct root *root, const char *path)
{
    const char *site = site_packages_of(path);
    const char *prefix =
        site ? directory_of(directory_of(directory_of(site))) : conda_prefix_of(root, path);
    return prefix ? python_environment_at(root, prefix) : NULL;
}

struct python_environment *python_environment_of_group(struct root *root,
                                                       const struct process_group *group,
                                                       const char *launched_as)
{
    struct python_environment *python = NULL;
    const char *prefix = launched_as ? directory_of(directory_of(launched_as)) : NULL;
    bool is_python = starts_with(base_name(group->program), "python");
    if (prefix && path_exists(root, path_join(prefix, "pyvenv.cfg")))
        python = python_environment_at(root, prefix);
    else if (is_python &&
             (python = python_environment_at(root, directory_of(directory_of(group->program)))))
        python->interpreter = group->program;
    if (!python && group->program)
        python = environment_holding(root, group->program);
    EACH (request, group->requests)
        if (!python && site_packages_of(request->name))
            python = environment_holding(root, request->name);
    if (!python && variable_of(group->variables, "CONDA_PREFIX"))
        python = python_environment_at(root, variable_of(group->variables, "CONDA_PREFIX"));
    return python;
}

struct python_environment *active_environment(struct root *root, const struct process_group *group)
{
    const char *prefix = or_else(variable_of(group->variables, "VIRTUAL_ENV"),
                                 variable_of(group->variables, "CONDA_PREFIX")),
               *on_path =
                   find_on_path(root, "python3", variable_of(group->variables, "PATH"), NULL);
    prefix = or_else(prefix, on_path ? directory_of(directory_of(on_path)) : NULL);
    return prefix ? python_environment_at(root, prefix) : NULL;
}

static void read_build(struct root *root, struct framework *framework,
                       const struct framework_kind *kind, const struct package_index *index)
{
    bool has_backend = !kind->cuda_packages ||
                       (kind->cuda_files && find_paths(root, index->root, kind->cuda_files).count);
    const char *bringers = or_else(kind->cuda_packages, kind->packages);
    EACH (package, index->packages) {
        const char *name = normal_package_name(package->name);
        if (!matches_any(name, bringers) &&
            !matches_any(format("%s==%s", name, package->version), bringers))
            continue;
        has_backend = true;
        framework->cuda = or_else(cuda_in_name(package->name), framework->cuda);
    }
    const char *record =
        kind->build_file ? read_text(root, path_join(index->root, kind->build_file)) : NULL;
    framework->cuda = or_else(first_capture(record, kind->built_for, "cuda"), framework->cuda);
    has_backend &= !has_match(record, kind->built_without_cuda);
    framework->lacks_cuda_backend = !has_backend;
    /* conda builds for releases of its own choosing. */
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
        if (request->kind == REQUEST_DLOPEN && framework_owning_path(path) == kind &&
            same_file(root, site_packages_of(path), site))
            return true;
    }
    return false;
}

static void find_missing_requirements(struct framework *framework, dependency_list needs)
{
    EACH (need, needs)
        if (equal(need->by->name, normal_package_name(framework->package)) &&
            is_nvidia_wheel(need->name) && !need->is_optional && !need->installed &&
            lower_bound_of(need->specifier))
            add_unique(&framework->missing_requirements, specification_of(need));
}

static bool lacks_part(const struct framework_kind *kind, const struct dependency *need)
{
    return !need->installed && !need->is_optional && framework_with_package(need->name) == kind &&
           framework_with_package(need->by->name) == kind;
}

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
    const char *installer = dist_info_text(root, chosen, "INSTALLER");
    struct framework *framework =
        NEW(struct framework, kind->title, chosen->name, chosen->version,
            .manager = starts_with(installer, "conda") ? MANAGER_CONDA : MANAGER_PIP);
    read_build(root, framework, kind, index);
    EACH (need, needs)
        if (kind->has_cuda_plugin && lacks_part(kind, need))
            add_unique(&framework->missing_plugin_packages, need->name);
    if (framework->manager == MANAGER_PIP)
        find_missing_requirements(framework, needs);
    return framework;
}

/* A system's prefix may hold several Pythons. */
static void add_own_version(string_list *sites, string_list candidates, const char *version)
{
    EACH (site, candidates)
        if (!version || !contains(site, "/python3.") ||
            contains(site, format("/python%s", version)))
            add_unique(sites, site);
}

static const char *user_base_of(const struct process_group *group)
{
    const char *home = variable_of(group->variables, "HOME");
    if (variable_of(group->outer_variables, "PYTHONNOUSERSITE"))
        return NULL;
    return or_else(variable_of(group->variables, "PYTHONUSERBASE"),
                   home ? path_join(home, ".local") : NULL);
}

/* Those outside come last, and so only supply what the environment lacks. */
static string_list with_outside_sites(struct root *root, const struct process_group *group,
                                      string_list own)
{
    const struct python_environment *python = group->python;
    const char *settings = read_text(root, path_join(python->prefix, "pyvenv.cfg")),
               *base = base_prefix_of(root, python);
    struct python_environment outside = {0};
    if (!python->version ||
        (settings && !contains(settings, "include-system-site-packages = true")))
        return own;
    if (user_base_of(group))
        add_sites(root, &outside, user_base_of(group));
    if (base)
        add_sites(root, &outside, base);
    add_own_version(&own, outside.sites, python->version);
    return own;
}

/* pyvenv.cfg comes last, since it does not follow an upgrade of the Python behind it. */
static const char *full_version_of(struct root *root, const struct process_group *group)
{
    const struct python_environment *python = group->python;
    const char *interpreter = real_path(root, python->interpreter);
    const struct library *program = interpreter ? library_at(group, interpreter) : NULL;
    string_list headers =
        find_paths(root, interpreter ? directory_of(directory_of(interpreter)) : NULL,
                   format("include/python%s*/patchlevel.h", python->version));
    const char *header = FIRST(headers);
    const char *const sources[] = {
        header ? after(read_text(root, header), "#define PY_VERSION ") : NULL,
        program && program->owners.count ? program->owners.items[0]->version : NULL,
        after(read_text(root, path_join(python->prefix, "pyvenv.cfg")), "\nversion")};
    EACH_ROW (source, sources) {
        const char *version = first_capture(*source, "(?<version>\\d\\.\\d+\\.\\d+)", "version");
        if (version && equal(version_fields(version, 2), python->version))
            return version;
    }
    return NULL;
}

void inspect_python_environment(struct root *root, struct process_group *group)
{
    if (!group->python)
        return;
    string_list sites = {0};
    const char *user_libraries = format("%s/lib", user_base_of(group));
    EACH (request, group->requests)
        if ((framework_owning_path(request->name) || is_inside(request->name, user_libraries)) &&
            !same_file(root, site_packages_of(request->name), FIRST(group->python->sites)))
            add_unique(&sites, site_packages_of(request->name));
    add_own_version(&sites, group->python->sites, group->python->version);
    find_distributions(root, group->python, with_outside_sites(root, group, sites));
    find_installer(root, group->python, group);
    group->python->full_version = full_version_of(root, group);
    dependency_list needs = dependencies_in(group->python);
    EACH (site, sites) {
        for (const struct framework_kind *kind = framework_kinds;
             kind < framework_kinds + framework_kind_count; kind++) {
            struct framework *framework = framework_in(root, needs, pip_index(root, site), kind);
            if (framework)
                PUSH(group->python->frameworks, framework)->is_used =
                    is_used(root, group, kind, site);
        }
    }
}
