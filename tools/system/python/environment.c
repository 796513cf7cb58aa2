#include "system/python/environment.h"

#include "base/pattern.h"
#include "knowledge/frameworks.h"

#define SITE_PATTERNS                                                                              \
    "lib/python*/site-packages lib64/python*/site-packages lib/python*/dist-packages "             \
    "local/lib/python*/dist-packages"

/* pyvenv.cfg, after a newline so that every line follows one; NULL if the prefix is no venv. */
static const char *pyvenv_text(struct root *root, const char *prefix)
{
    const char *path = path_join(prefix, "pyvenv.cfg");
    const char *text = CACHED(&root->venv_configs, path, if_known("\n", read_text(root, path), ""));
    return *text ? text : NULL;
}

const char *pyvenv_value(struct root *root, const char *prefix, const char *key)
{
    return until(after(pyvenv_text(root, prefix), format("\n%s = ", key)), "\r\n");
}

const char *base_prefix_of(struct root *root, const struct python_environment *python)
{
    const char *home = pyvenv_value(root, python->prefix, "home");
    return home ? directory_of(home) : NULL;
}

/* conda links python3.1 to python3.11, and venv links lib64 to lib. */
static bool is_alias(struct root *root, const char *site)
{
    const char *lib = directory_of(directory_of(site));
    return link_target(root, directory_of(site)) ||
           (equal(base_name(lib), "lib64") && link_target(root, lib));
}

/* `prefix` may be NULL. */
static string_list sites_below(struct root *root, const char *prefix)
{
    return FILTER(site, find_any_paths(root, prefix, SITE_PATTERNS), !is_alias(root, site));
}

struct python_environment *python_environment_at(struct root *root, const char *prefix)
{
    if (!prefix)
        return NULL;
    struct python_environment *python =
        NEW(struct python_environment, .kind = ENVIRONMENT_SYSTEM, .prefix = prefix);
    const char *settings = pyvenv_text(root, prefix);
    if (settings)
        python->kind = contains(settings, "\nuv =") ? ENVIRONMENT_UV : ENVIRONMENT_VENV;
    else if (is_directory(root, path_join(prefix, "conda-meta")))
        python->kind = ENVIRONMENT_CONDA;
    else
        python->is_externally_managed =
            find_paths(root, prefix, "lib*/python*/EXTERNALLY-MANAGED").count;
    python->interpreter = or_else(find_on_path(root, "python", path_join(prefix, "bin"), NULL),
                                  find_on_path(root, "python3", path_join(prefix, "bin"), NULL));
    python->sites = sites_below(root, prefix);
    if (matches_any(base_name(prefix), "site-packages dist-packages"))
        add_unique(&python->sites, prefix);
    python->version = first_capture(
        format("%s %s", real_path(root, python->interpreter), join(python->sites, " ")),
        "/python(?<version>\\d\\.\\d+)", "version");
    return python->sites.count || python->kind != ENVIRONMENT_SYSTEM ? python : NULL;
}

/* Leaves out the sites of other Python versions, which a system's prefix may also hold. */
static void add_sites_of_version(string_list *sites, string_list candidates, const char *version)
{
    EACH (site, candidates)
        if (!version || !contains(site, "/python3.") ||
            contains(site, format("/python%s", version)))
            add_unique(sites, site);
}

const char *python_user_base(variable_list variables)
{
    const char *home = variable_of(variables, "HOME");
    return or_else(variable_of(variables, "PYTHONUSERBASE"),
                   home ? path_join(home, ".local") : NULL);
}

static const char *enabled_user_base(const struct process_group *group)
{
    bool is_disabled = first_variable_of(group->outer_variables, "PYTHONNOUSERSITE");
    return is_disabled ? NULL : python_user_base(group->variables);
}

/* Appends the user's site and the base Python's, if the environment can import from them. */
static string_list with_outside_sites(struct root *root, const struct process_group *group,
                                      string_list own)
{
    const struct python_environment *python = group->python;
    const char *settings = pyvenv_text(root, python->prefix);
    if (!python->version ||
        (settings && !contains(settings, "include-system-site-packages = true")))
        return own;
    add_sites_of_version(&own, sites_below(root, enabled_user_base(group)), python->version);
    add_sites_of_version(&own, sites_below(root, base_prefix_of(root, python)), python->version);
    return own;
}

/* "3.11.2". pyvenv.cfg is the last resort, since it is not updated when the base Python is. */
static const char *full_version_of(struct root *root, const struct process_group *group)
{
    const struct python_environment *python = group->python;
    const char *interpreter = real_path(root, python->interpreter);
    const struct library *program = interpreter ? library_at(group, interpreter) : NULL;
    string_list headers =
        find_paths(root, interpreter ? directory_of(directory_of(interpreter)) : NULL,
                   format("include/python%s*/patchlevel.h", python->version));
    const char *const sources[] = {
        after(read_text(root, FIRST(headers)), "#define PY_VERSION "),
        program && program->owners.count ? program->owners.items[0]->version : NULL,
        after(pyvenv_text(root, python->prefix), "\nversion")};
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
    const char *user_libraries = format("%s/lib", enabled_user_base(group));
    /* First the sites that the process was seen to load from, which may be outside. */
    EACH (request, group->requests)
        if ((framework_owning_path(request->name) || is_inside(request->name, user_libraries)) &&
            !same_file(root, site_packages_of(request->name), FIRST(group->python->sites)))
            add_unique(&sites, site_packages_of(request->name));
    add_sites_of_version(&sites, group->python->sites, group->python->version);
    find_distributions(root, group->python, with_outside_sites(root, group, sites));
    find_installer(root, group);
    group->python->full_version = full_version_of(root, group);
    find_installed_frameworks(root, group, sites);
}
