#include "system/python/environment.h"

#include "base/pattern.h"
#include "system/python/failure_audit.h"
#include "system/python/import_path.h"

#define SITE_PATTERNS                                                                              \
    "local/lib/python*/dist-packages lib/python*/site-packages lib64/python*/site-packages "       \
    "lib/python*/dist-packages"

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

string_list sites_below(struct root *root, const char *prefix)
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

const char *python_user_base(variable_list variables)
{
    const char *home = variable_of(variables, "HOME");
    return or_else(variable_of(variables, "PYTHONUSERBASE"),
                   home ? path_join(home, ".local") : NULL);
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

static void inspect(struct root *root, struct process_group *group, const struct failure *failure,
                    string_list modules)
{
    struct python_environment *python = group->python;
    string_list sites = package_directories(root, group);
    python->distributions = (__typeof__(python->distributions)){0};
    python->frameworks = (framework_list){0};
    python->dependencies = NULL;
    python->modules = (module_list){0};
    find_distributions(root, python, sites, failure, modules);
    find_installer(root, group);
    python->full_version = full_version_of(root, group);
    find_installed_frameworks(root, group, sites);
    add_hidden_modules(root, python);
}

void inspect_python_environment(struct root *root, struct process_group *group)
{
    if (group->python)
        inspect(root, group, NULL, (string_list){0});
}

bool audit_python_failure(struct root *root, struct process_group *group,
                          const struct failure *failure, const struct python_environment *launcher)
{
    read_failing_source(root, group, failure);
    if (failure->source == ERROR_SOURCE_FILE && !group->python->skipped_import)
        return false;
    group->python->refused_variable = find_refused_variable(root, group, failure);
    string_list modules = modules_in_failure(root, group, failure);
    inspect(root, group, failure, modules);
    add_modules_in_failure(root, group, failure, modules);
    find_damaged_files(root, group, failure, modules);
    find_other_pythons(root, group, modules, launcher);
    group->python->is_audited = true;
    return true;
}
