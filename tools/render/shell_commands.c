#include "render/shell_commands.h"

#include "fix/installer_commands.h"

const char *command_for_changes(variable_list changes)
{
    string_list commands = {0};
    EACH (change, changes)
        PUSH(commands, change->value ? format("export %s=%s", shell_word(change->name),
                                              shell_quote(change->value))
                                     : format("unset %s", shell_word(change->name)));
    return join(commands, "; ");
}

static const char *quoted_word(const char *word)
{
    if (starts_with(word, IN_HOME))
        return format("~/%s", shell_word(word + strlen(IN_HOME)));
    return equal(word, DOWNLOAD_DIRECTORY) ? word : shell_word(word);
}

static const char *command_line(const string_list *words)
{
    string_list quoted = {0};
    EACH (word, *words)
        PUSH(quoted, quoted_word(word));
    return join(quoted, " ");
}

static const char *with_arguments(const struct fix *fix, const struct machine *machine)
{
    struct builder line = {0};
    const char *rest = fix->command.text;
    if (machine->is_root_without_sudo)
        rest = replace_all(rest, "sudo ", "");
    EACH_ROW (argument, fix->command.arguments) {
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

static bool add_package_commands(string_list *lines, const struct process_group *group,
                                 const struct fix *fix)
{
    command_list commands = commands_for(group->python, group->machine, &fix->packages, true);
    string_list steps = {0};
    EACH (words, commands)
        PUSH(steps, command_line(words));
    if (ANY(words, commands, has_string(*words, DOWNLOAD_DIRECTORY)))
        PUSH(*lines,
             format("(d=$(mktemp -d) && trap 'rm -rf \"$d\"' EXIT && %s)", join(steps, " && ")));
    else if (commands.count)
        PUSH(*lines, join(steps, " && "));
    return commands.count;
}

const char *command_for(const struct process_group *group, const struct fix *fix)
{
    string_list lines = {0};
    EACH (step, fix->earlier)
        add_package_commands(&lines, group, step);
    if (fix->kind == FIX_PACKAGES && !add_package_commands(&lines, group, fix))
        return NULL;
    if (fix->kind == FIX_COMMAND)
        PUSH(lines, with_arguments(fix, group->machine));
    EACH (change, fix->changes)
        if (lines.count) /* so that a failed install stops the line */
            PUSH(lines, command_for_changes(LIST_OF(variable_list, change)));
    if (!lines.count && fix->changes.count)
        return command_for_changes(fix->changes);
    return lines.count ? join(lines, " && ") : NULL;
}
