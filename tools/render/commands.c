#include "render/commands.h"

static const struct verbs {
    const char *pip, *conda, *apt, *rpm;
} verbs[] = {
    [PACKAGES_INSTALL] = {"install", "install", "install", "install"},
    [PACKAGES_UPGRADE] = {"install --upgrade", "install", "install --only-upgrade", "update"},
    [PACKAGES_REINSTALL] = {"install --force-reinstall --no-deps", "install", "install --reinstall",
                            "reinstall"},
    [PACKAGES_REBUILD] = {.pip = "install --force-reinstall --no-deps"},
    [PACKAGES_INSTALL_APART] = {.conda = "create -p ./cuda"},
};

const char *command_for_changes(variable_list changes)
{
    string_list commands = {0};
    EACH (change, changes)
        PUSH(commands, change->value ? format("export %s=%s", shell_word(change->name),
                                              shell_quote(change->value))
                                     : format("unset %s", shell_word(change->name)));
    return join(commands, "; ");
}

static const char *shell_words(string_list texts)
{
    string_list words = {0};
    EACH (text, texts)
        PUSH(words, shell_word(text));
    return join(words, " ");
}

static const char *pip_line(const struct python_environment *python, const char *words)
{
    const char *interpreter = shell_word(or_else(python->interpreter, "python"));
    if (equal(python->kind, "uv"))
        return format("uv pip %s --python %s", words, interpreter);
    return format("%s -m pip %s%s", interpreter, words,
                  python->is_externally_managed ? " --break-system-packages" : "");
}

static const char *pip_command(const struct python_environment *python, const struct remedy *remedy)
{
    bool is_uv = equal(python->kind, "uv");
    const char *words = shell_words(remedy->packages.install);
    if (remedy->packages.action == PACKAGES_REBUILD)
        words = format("%s --no-build-isolation --no-binary %s %s",
                       is_uv ? "--no-cache" : "--no-cache-dir", words, words);
    const char *install =
        pip_line(python, format("%s %s", verbs[remedy->packages.action].pip, words));
    if (!remedy->packages.remove.count)
        return install;
    const char *removal =
        format("uninstall %s%s", is_uv ? "" : "-y ", shell_words(remedy->packages.remove));
    return format("%s && %s", pip_line(python, removal), install);
}

static const char *conda_command(const struct python_environment *python,
                                 const struct remedy *remedy)
{
    const char *prefix = remedy->packages.prefix;
    return format(
        "%s %s%s -c conda-forge %s%s", shell_word(or_else(python->conda_command, "conda")),
        verbs[remedy->packages.action].conda, prefix ? format(" -p %s", shell_word(prefix)) : "",
        remedy->packages.action == PACKAGES_REINSTALL ? "--force-reinstall " : "",
        shell_words(remedy->packages.install));
}

static const char *package_command(const struct process_group *group, const struct remedy *remedy)
{
    const struct python_environment *python =
        group->python ? group->python : NEW(struct python_environment, 0);
    if (equal(remedy->packages.manager, "pip"))
        return pip_command(python, remedy);
    if (equal(remedy->packages.manager, "conda"))
        return conda_command(python, remedy);
    const char *tool = until(group->machine->system_installer, " ");
    const struct verbs *verb = &verbs[remedy->packages.action];
    return tool ? format("sudo %s %s %s", shell_word(tool),
                         equal(tool, "apt-get") ? verb->apt : verb->rpm,
                         shell_words(remedy->packages.install))
                : NULL;
}

static const char *filled_in(const struct remedy *remedy)
{
    struct builder line = {0};
    const char *rest = remedy->command.text;
    EACH_ROW (argument, remedy->command.arguments) {
        const char *place = strstr(rest, "{}");
        if (!place)
            break;
        append_bytes(&line, rest, (size_t)(place - rest));
        append(&line, shell_word(*argument));
        rest = place + strlen("{}");
    }
    append(&line, rest);
    return built(&line);
}

const char *command_for(const struct process_group *group, const struct remedy *remedy)
{
    switch (remedy->kind) {
    case REMEDY_COMMAND:
        return filled_in(remedy);
    case REMEDY_PACKAGES:
        return package_command(group, remedy);
    case REMEDY_ENVIRONMENT:
        return command_for_changes(remedy->changes);
    default:
        return NULL;
    }
}
