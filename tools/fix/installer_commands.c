#include "fix/installer_commands.h"

#include "base/pattern.h"

struct script {
    const struct python_environment *python;
    const struct package_change *change;
    command_list commands;
    bool is_uv, downloads_first;
    bool has_wheels; /* in DOWNLOAD_DIRECTORY, for pip to install from */
};

static void add_list(struct script *script, string_list words)
{
    PUSH_ALL(*script->commands.items[script->commands.count - 1], words);
}

/* Adds to the last command our `own` text, split at spaces, and then one word, unless NULL. */
static void add(struct script *script, const char *own, const char *argument)
{
    add_list(script, split(own, " "));
    add_list(script, split(argument, ""));
}

static void begin(struct script *script, const char *program, const char *own, const char *argument)
{
    PUSH(script->commands, NEW(string_list, 0));
    add(script, NULL, program);
    add(script, own, argument);
}

static void pip(struct script *script, const char *verb, string_list packages)
{
    const struct python_environment *python = script->python;
    const struct package_change *change = script->change;
    const char *interpreter = or_else(python->interpreter, "python");
    bool is_removal = equal(verb, "uninstall"), is_download = contains(verb, DOWNLOAD_DIRECTORY);
    if (!packages.count)
        return;
    if (script->is_uv)
        begin(script, or_else(python->installer_command, "uv"), "pip", NULL);
    else if (python->installer == INSTALLER_OTHER_PIP)
        begin(script, or_else(python->installer_command, "python3"), "-m pip --python",
              interpreter);
    else
        begin(script, interpreter, "-m pip", NULL);
    add(script, verb, is_removal && !script->is_uv ? "-y" : NULL);
    add_list(script, packages);
    if (!is_removal && change->takes_only_wheels)
        add(script, "--only-binary=:all:", NULL);
    if (!is_removal && script->has_wheels)
        add(script, "--no-index --find-links " DOWNLOAD_DIRECTORY, NULL);
    else if (!is_removal && change->index)
        add(script, change->is_all_on_index ? "--index-url" : "--extra-index-url", change->index);
    if (script->is_uv)
        add(script, "--python", interpreter);
    if (python->is_externally_managed && !is_download)
        add(script, "--break-system-packages", NULL);
}

static void ensure_pip(struct script *script)
{
    if (script->python->installer == INSTALLER_ENSUREPIP)
        begin(script, or_else(script->python->interpreter, "python"), "-m ensurepip", NULL);
}

/* pip then installs the wheels that it saved. uv has no such command, and fills its cache. */
static void download(struct script *script)
{
    if (!script->downloads_first)
        return;
    const char *verb = script->is_uv ? "install --target" : "wheel --wheel-dir";
    pip(script, format("%s " DOWNLOAD_DIRECTORY " --no-deps", verb), script->change->reinstall);
    pip(script, format("%s " DOWNLOAD_DIRECTORY, verb), script->change->install);
    script->has_wheels = !script->is_uv;
}

/* Removing and reinstalling change no version, so a lock file has nothing against them. */
static void remove_and_reinstall(struct script *script)
{
    const char *cache = script->is_uv && script->change->bypasses_cache ? " --no-cache" : "";
    pip(script, "uninstall", script->change->remove);
    pip(script, format("install%s --force-reinstall --no-deps", cache), script->change->reinstall);
}

static void with_pip(struct script *script)
{
    const struct package_change *change = script->change;
    const char *verb = change->action == PACKAGES_UPGRADE ? "install --upgrade" : "install";
    ensure_pip(script);
    download(script);
    remove_and_reinstall(script);
    /* Without --no-binary, which fails for a package that has no source release. One that was built
     * from source is built again, for the same reason: no wheel fits. */
    if (change->action == PACKAGES_REBUILD)
        verb = format("install --force-reinstall --no-deps %s --no-build-isolation",
                      script->is_uv ? "--no-cache" : "--no-cache-dir");
    pip(script, verb, change->install);
    if (change->action == PACKAGES_NEW_PREFIX)
        add(script, "--no-deps --target", format(IN_HOME "%s", change->prefix));
}

static string_list names_in(string_list specifications)
{
    string_list names = {0};
    EACH (specification, specifications)
        add_unique(&names, normal_package_name(specification));
    return names;
}

/* The removed packages that the project file names. The others leave the lock file along with
 * whatever needed them. */
static string_list removed_from_project(const struct script *script)
{
    string_list names = {0}, coming_back = names_in(script->change->reinstall);
    EACH (name, script->change->remove) {
        const struct distribution *package =
            distribution_named(script->python, normal_package_name(name), false);
        if (package && package->is_in_project_file && !has_string(coming_back, package->name))
            PUSH(names, name);
    }
    return names;
}

static void in_project(struct script *script, const char *verb, string_list packages)
{
    static const char *const options[] = {[PROJECT_UV] = "--project",
                                          [PROJECT_POETRY] = "--directory",
                                          [PROJECT_PIXI] = "--manifest-path"};
    const struct python_environment *python = script->python;
    if (!packages.count)
        return;
    begin(script, or_else(python->project_command, "uv"), verb, NULL);
    add_list(script, packages);
    add(script, options[python->project_kind], or_else(python->project, "."));
}

static const char *index_name(const char *index)
{
    return format("pytorch-%s", base_name(index));
}

static void add_to_uv_project(struct script *script, const char *verb)
{
    const struct package_change *change = script->change;
    in_project(script, verb, change->install);
    if (change->index && change->install.count)
        add(script, "--index", format("%s=%s", index_name(change->index), change->index));
}

/* The project's resolver may refuse what could be downloaded, so it is asked before any removal. */
static void with_uv_project(struct script *script)
{
    download(script);
    if (script->downloads_first)
        add_to_uv_project(script, "add --no-sync");
    in_project(script, "remove --no-sync", removed_from_project(script));
    remove_and_reinstall(script);
    add_to_uv_project(script, "add");
}

static void with_poetry(struct script *script)
{
    const struct package_change *change = script->change;
    if (change->remove.count || change->reinstall.count)
        ensure_pip(script);
    download(script);
    if (change->index && change->install.count)
        in_project(script, "source add --priority supplemental",
                   STRING_LIST(index_name(change->index), change->index));
    if (script->downloads_first)
        in_project(script, "add --no-interaction --dry-run", change->install);
    in_project(script, "remove --no-interaction --lock", removed_from_project(script));
    remove_and_reinstall(script);
    in_project(script, "add --no-interaction", change->install);
}

/* pixi brings the whole environment in line with its manifest, and takes no index as an option. */
static void with_pixi(struct script *script)
{
    const struct package_change *change = script->change;
    if (change->index)
        return;
    const char *verb = change->manager == MANAGER_PIP ? "add --pypi" : "add";
    if (removed_from_project(script).count)
        in_project(script, format("%s --no-install", verb), change->install);
    in_project(script, "remove --pypi --no-install", removed_from_project(script));
    in_project(script, verb, change->install);
    in_project(script, "reinstall", names_in(change->reinstall));
    if (change->reinstall.count)
        add(script, "--environment", base_name(script->python->prefix));
}

static void conda(struct script *script, const char *verb, string_list packages)
{
    const struct package_change *change = script->change;
    if (!packages.count)
        return;
    begin(script, or_else(script->python->conda_command, "conda"), verb, "-y");
    if (change->prefix)
        add(script, "-p",
            change->action == PACKAGES_NEW_PREFIX ? format(IN_HOME "%s", change->prefix)
                                                  : change->prefix);
    add(script, "-c conda-forge", NULL);
    add_list(script, packages);
}

static void with_conda(struct script *script)
{
    const struct package_change *change = script->change;
    pip(script, "uninstall", change->remove); /* what pip installed over conda's files */
    conda(script, "install --force-reinstall", change->reinstall);
    conda(script, change->action == PACKAGES_NEW_PREFIX ? "create" : "install", change->install);
}

static void with_system_installer(struct script *script, const struct machine *machine)
{
    static const struct {
        const char *tool, *install, *upgrade, *reinstall;
    } tools[] = {
        [SYSTEM_INSTALLER_APT] = {"apt-get", "install -y", "install -y --only-upgrade",
                                  "install -y --reinstall"},
        [SYSTEM_INSTALLER_DNF] = {"dnf", "install -y", "update -y", "reinstall -y"},
        [SYSTEM_INSTALLER_YUM] = {"yum", "install -y", "update -y", "reinstall -y"},
        [SYSTEM_INSTALLER_ZYPPER] = {"zypper", "install -y", "update -y", "install -y --force"}};
    const struct package_change *change = script->change;
    const __typeof__(*tools) *row = &tools[machine->system_installer];
    if (!row->tool)
        return;
    const char *verb = change->action == PACKAGES_UPGRADE ? row->upgrade : row->install;
    begin(script, machine->is_root_without_sudo ? NULL : "sudo", row->tool, NULL);
    add(script, change->reinstall.count ? row->reinstall : verb, NULL);
    add_list(script, change->reinstall.count ? change->reinstall : change->install);
}

/* A name comes from a directory or a bundle, and must not pass for an option, a file or a URL. */
static bool are_packages(string_list specifications)
{
    return !ANY(each, specifications,
                !has_match(each, "^[A-Za-z0-9][\\w.+-]*(\\[[\\w,.-]*\\])?[<>=!~*,|:\\w.+-]*\\z"));
}

command_list commands_for(const struct python_environment *python, const struct machine *machine,
                          const struct package_change *change, bool downloads_first)
{
    python = python ? python : NEW(struct python_environment, 0);
    /* One installer command downloads all before it changes anything; several in a row do not. */
    bool is_several = change->remove.count || (change->reinstall.count && change->install.count);
    struct script script = {python, change, .is_uv = python->installer == INSTALLER_UV,
                            .downloads_first = downloads_first && is_several};
    enum project_kind project =
        change->action <= PACKAGES_UPGRADE ? python->project_kind : PROJECT_NONE;
    if (!are_packages(change->install) || !are_packages(change->reinstall) ||
        !are_packages(change->remove))
        return script.commands;
    if (!is_pip_or_conda(change->manager))
        with_system_installer(&script, machine);
    else if (project == PROJECT_PIXI)
        with_pixi(&script);
    else if (change->manager == MANAGER_CONDA)
        with_conda(&script);
    else if (project == PROJECT_UV)
        with_uv_project(&script);
    else if (project == PROJECT_POETRY)
        with_poetry(&script);
    else
        with_pip(&script);
    return script.commands;
}
