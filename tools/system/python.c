#include "system/python.h"

#include "base/pattern.h"
#include "knowledge/frameworks.h"
#include "system/packages.h"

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

static const char *conda_command_for(struct root *root, const char *prefix)
{
    const char *command = base_name(
        until(after(read_text(root, path_join(prefix, "conda-meta/history")), "# cmd: "), " \n"));
    return matches_any(command, "micromamba mamba") ? command : "conda";
}

struct python_environment *python_environment_at(struct root *root, const char *prefix)
{
    struct python_environment *python =
        NEW(struct python_environment, .kind = "system", .prefix = prefix);
    const char *settings = read_text(root, path_join(prefix, "pyvenv.cfg"));
    if (settings) {
        python->kind =
            starts_with(settings, "uv =") || contains(settings, "\nuv =") ? "uv" : "venv";
    } else if (is_directory(root, path_join(prefix, "conda-meta"))) {
        python->kind = "conda";
        python->conda_command = conda_command_for(root, prefix);
    } else {
        python->is_externally_managed =
            find_paths(root, prefix, "lib*/python*/EXTERNALLY-MANAGED").count;
    }
    python->interpreter = or_else(find_on_path(root, "python", path_join(prefix, "bin"), NULL),
                                  find_on_path(root, "python3", path_join(prefix, "bin"), NULL));
    add_sites(root, python, prefix);
    if (matches_any(base_name(prefix), "site-packages dist-packages"))
        add_unique(&python->sites, prefix);
    return python->sites.count || !equal(python->kind, "system") ? python : NULL;
}

static struct python_environment *environment_holding(struct root *root, const char *path)
{
    const char *site = site_packages_of(path);
    const char *prefix =
        site ? directory_of(directory_of(directory_of(site))) : conda_prefix_of(root, path);
    return prefix ? python_environment_at(root, prefix) : NULL;
}

struct python_environment *
python_environment_of(struct root *root, const struct process_group *group, const char *launched_as)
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

static const char *normal_name(const struct package *package)
{
    return replace_all(package->name, "-", "_");
}

static void read_build(struct root *root, struct framework *framework,
                       const struct framework_kind *kind, const struct package_index *index)
{
    const struct framework_build *build = framework_build_of(kind, framework->version);
    bool has_backend = !kind->cuda_packages ||
                       (kind->cuda_files && find_paths(root, index->root, kind->cuda_files).count);
    const char *bringers = or_else(kind->cuda_packages, kind->packages);
    EACH (package, index->packages) {
        const char *name = normal_name(package);
        if (!matches_any(name, bringers) &&
            !matches_any(format("%s==%s", name, package->version), bringers))
            continue;
        has_backend = true;
        const char *major = after(package->name, "-cuda"); /* cupy-cuda12x, jax-cuda12-plugin */
        if (major && leading_number(major) < 80)
            framework->cuda = version_fields(major, 1);
    }
    const char *record =
        kind->build_file ? read_text(root, path_join(index->root, kind->build_file)) : NULL;
    framework->cuda = or_else(first_capture(record, kind->built_for, "cuda"), framework->cuda);
    has_backend &= !has_match(record, kind->built_without_cuda);
    framework->is_cpu_only = !has_backend;
    /* conda builds for releases of its own choosing. */
    if (build && has_backend && !equal(framework->manager, "conda")) {
        framework->cuda = or_else(framework->cuda, strchr(build->cuda, ' ') ? NULL : build->cuda);
        framework->cudnn = build->cudnn;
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

static bool is_installed(struct root *root, const struct python_environment *python,
                         const struct package_index *own, const char *name)
{
    for (size_t i = 0; i <= python->sites.count; i++)
        EACH (package, (i ? pip_index(root, python->sites.items[i - 1]) : own)->packages)
            if (equal(normal_name(package), replace_all(name, "-", "_")))
                return true;
    return false;
}

/* "Requires-Dist: nvidia-cudnn-cu13==9.19.0.56; platform_system == ..." or "NAME (==V) ; ..." */
static void find_missing_requirements(struct root *root, struct framework *framework,
                                      const struct python_environment *python,
                                      const struct package *package)
{
    const char *metadata = dist_info_text(root, package, "METADATA");
    for (const char *rest = metadata; (rest = after(rest, "\nRequires-Dist: nvidia"));) {
        const char *line = format("nvidia%s", until(rest, "\n")), *name = until(line, " (=<>~;["),
                   *version = version_fields(after(until(line, ";"), "=="), 4);
        if (version && !contains(line, "extra") &&
            !is_installed(root, python, pip_index(root, package->root), name))
            PUSH(framework->missing_requirements, format("%s==%s", name, version));
    }
}

static struct framework *framework_in(struct root *root, const struct python_environment *python,
                                      const struct package_index *index,
                                      const struct framework_kind *kind)
{
    const struct package *chosen = NULL;
    EACH (package, index->packages)
        if (matches_any(normal_name(package), kind->packages) &&
            (!chosen || contains(package->name, "gpu")))
            chosen = package;
    if (!chosen)
        return NULL;
    const char *installer = dist_info_text(root, chosen, "INSTALLER");
    struct framework *framework = NEW(struct framework, kind->title, chosen->name, chosen->version,
                                      .manager = starts_with(installer, "conda") ? "conda" : "pip");
    read_build(root, framework, kind, index);
    if (equal(framework->manager, "pip"))
        find_missing_requirements(root, framework, python, chosen);
    return framework;
}

void find_frameworks(struct root *root, struct process_group *group)
{
    if (!group->python)
        return;
    string_list sites = {0};
    EACH (site, group->python->sites)
        PUSH(sites, site);
    EACH (request, group->requests)
        if (framework_owning_path(request->name) &&
            !same_file(root, site_packages_of(request->name), FIRST(sites)))
            add_unique(&sites, site_packages_of(request->name));
    EACH (site, sites) {
        for (const struct framework_kind *kind = framework_kinds;
             kind < framework_kinds + framework_kind_count; kind++) {
            struct framework *framework =
                framework_in(root, group->python, pip_index(root, site), kind);
            if (framework)
                PUSH(group->python->frameworks, framework)->is_used =
                    is_used(root, group, kind, site);
        }
    }
}
