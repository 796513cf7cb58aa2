#include "fix/script.h"

#include "base/pattern.h"

void add_word_list(struct script *script, string_list words)
{
    PUSH_ALL(*script->commands.items[script->commands.count - 1], words);
}

void add_words(struct script *script, const char *own, const char *argument)
{
    add_word_list(script, split(own, " "));
    add_word_list(script, split(argument, ""));
}

void begin_command(struct script *script, const char *program, const char *own,
                   const char *argument)
{
    PUSH(script->commands, NEW(string_list, 0));
    add_words(script, NULL, program);
    add_words(script, own, argument);
}

void begin_solver_command(struct script *script, const char *program)
{
    const struct package_change *change = script->change;
    const struct distribution *installed = distribution_named(script->python, "cuda-version", true);
    const char *cuda = change->has_no_driver ? change->cuda_to_declare : NULL;
    /* With no driver, the solver would refuse the installed CUDA builds, or swap them for CPU ones.
     */
    if (!cuda && installed && !script->machine->module_version)
        cuda = installed->version;
    if (is_windows(script->machine))
        cuda = NULL;
    begin_command(script, cuda ? "env" : NULL, NULL,
                  cuda ? format("CONDA_OVERRIDE_CUDA=%s", cuda) : NULL);
    add_words(script, NULL, program);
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
        begin_command(script, or_else(python->installer_command, "uv"), "pip", NULL);
    else
        begin_command(script, interpreter, "-m pip", NULL);
    add_words(script, verb, is_removal && !script->is_uv ? "-y" : NULL);
    add_word_list(script, packages);
    /* UV_DEFAULT_INDEX, which names a site's mirror, would win over uv's --index-url. */
    const char *only_index = script->is_uv ? "--default-index" : "--index-url";
    if (!is_removal && change->takes_only_wheels)
        add_words(script, "--only-binary=:all:", NULL);
    if (!is_removal && script->has_wheels)
        add_words(script, "--no-index --find-links " DOWNLOAD_DIRECTORY, NULL);
    else if (!is_removal && change->index)
        add_words(script, change->is_all_on_index ? only_index : "--extra-index-url",
                  change->index);
    /* Or uv would take every package that PyTorch's index has from there, however old. */
    if (!is_removal && script->is_uv && change->index && !change->is_all_on_index)
        add_words(script, "--index-strategy unsafe-best-match", NULL);
    if (script->is_uv)
        add_words(script, "--python", interpreter);
    if (python->is_externally_managed && !is_download)
        add_words(script, "--break-system-packages", NULL);
}

void ensure_pip(struct script *script)
{
    const struct python_environment *python = script->python;
    const char *interpreter = or_else(python->interpreter, "python");
    if (python->installer == INSTALLER_ENSUREPIP)
        begin_command(script, interpreter, "-m ensurepip", NULL);
    /* pip's own option for this, --python, is lacking before 22.3. */
    if (python->installer == INSTALLER_OTHER_PIP)
        begin_command(script, or_else(python->installer_command, "python3"),
                      "-m pip install pip --target",
                      format("%s/lib/python%s/site-packages",
                             directory_of(directory_of(interpreter)), python->version));
}

/* pip then installs the wheels that it saved. uv has no such command, and fills its cache. */
void download_first(struct script *script)
{
    if (!script->downloads_first)
        return;
    const char *verb = script->is_uv ? "install --target" : "wheel --wheel-dir";
    pip(script, format("%s " DOWNLOAD_DIRECTORY " --no-deps", verb), script->change->reinstall);
    pip(script, format("%s " DOWNLOAD_DIRECTORY, verb), script->change->install);
    script->has_wheels = !script->is_uv;
}

/* Removing and reinstalling change no version, so a lock file has nothing against them. */
void remove_and_reinstall(struct script *script)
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
    download_first(script);
    remove_and_reinstall(script);
    /* Without --no-binary, which fails for a package that has no source release. One that was built
     * from source is built again, for the same reason: no wheel fits. */
    if (change->action == PACKAGES_REBUILD)
        verb = format("install --force-reinstall --no-deps %s --no-build-isolation",
                      script->is_uv ? "--no-cache" : "--no-cache-dir");
    pip(script, verb, change->install);
    if (change->action == PACKAGES_NEW_PREFIX)
        add_words(script, "--no-deps --target", format(IN_HOME "%s", change->prefix));
}

/* "" if none is installed. A paste or an old snapshot does not tell. */
static const char *conda_command_of(const struct script *script)
{
    return or_else(script->python->conda_command, or_else(script->machine->conda_command, "conda"));
}

static void conda(struct script *script, const char *verb, string_list packages)
{
    const struct package_change *change = script->change;
    if (!packages.count)
        return;
    begin_solver_command(script, conda_command_of(script));
    add_words(script, verb, "-y");
    if (change->prefix)
        add_words(script, "-p",
                  change->action == PACKAGES_NEW_PREFIX ? format(IN_HOME "%s", change->prefix)
                                                        : change->prefix);
    add_words(script, starts_with(verb, "remove") ? NULL : "-c conda-forge", NULL);
    add_word_list(script, packages);
}

static void with_conda(struct script *script)
{
    const struct package_change *change = script->change;
    if (!*conda_command_of(script))
        return;
    pip(script, "uninstall", change->remove); /* what pip installed over conda's files */
    conda(script, "remove --force", change->remove_from_conda);
    conda(script, "install --force-reinstall", change->reinstall);
    conda(script, change->action == PACKAGES_NEW_PREFIX ? "create" : "install", change->install);
}

static void with_system_installer(struct script *script)
{
    const struct machine *machine = script->machine;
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
    const char *sudo = machine->is_root_without_sudo ? NULL : "sudo";
    if (machine->system_installer == SYSTEM_INSTALLER_APT) /* an image has no lists of packages */
        begin_command(script, sudo, row->tool, "update");
    begin_command(script, sudo, row->tool, NULL);
    add_words(script, change->reinstall.count ? row->reinstall : verb, NULL);
    add_word_list(script, change->reinstall.count ? change->reinstall : change->install);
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
    struct script script = {python, machine, change, .is_uv = python->installer == INSTALLER_UV,
                            .downloads_first = downloads_first && is_several};
    if (!are_packages(change->install) || !are_packages(change->reinstall) ||
        !are_packages(change->remove))
        return script.commands;
    if (!is_pip_or_conda(change->manager))
        with_system_installer(&script);
    else if (is_made_by_project_manager(python, change))
        with_project_manager(&script);
    else if (change->manager == MANAGER_CONDA)
        with_conda(&script);
    else
        with_pip(&script);
    return script.commands;
}
