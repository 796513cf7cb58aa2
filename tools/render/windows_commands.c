/* Fixes as lines for Windows: for PowerShell if the ticket shows its prompt, and otherwise for
 * cmd.exe. A line of one command is the same in both, unless its program's path has a space. */
#include "base/pattern.h"
#include "fix/installer_commands.h"
#include "render/report.h"

/* Within double quotes, neither shell gives any of these characters a meaning. */
static bool can_be_quoted(const char *word)
{
    return has_match(word, "^[\\w .,:;=<>+*/\\\\~@()\\[\\]-]*\\z") && !ends_with(word, "\\");
}

static const char *in_home(enum shell shell, const char *path)
{
    return format("%s\\%s", shell == SHELL_POWERSHELL ? "$env:USERPROFILE" : "%USERPROFILE%", path);
}

static const char *quoted(enum shell shell, const char *word)
{
    if (starts_with(word, IN_HOME))
        return format("\"%s\"", in_home(shell, word + strlen(IN_HOME)));
    return has_match(word, "^[\\w.:=+/\\\\-]+\\z") ? word : format("\"%s\"", word);
}

/* NULL if a word cannot be quoted. PowerShell takes a quoted program for a mere string. */
static const char *line_of(enum shell shell, string_list words)
{
    if (ANY(word, words, !can_be_quoted(word)))
        return NULL;
    const char *line = join(MAP_TO_STRINGS(word, words, quoted(shell, word)), " ");
    return shell == SHELL_POWERSHELL && *line == '"' ? format("& %s", line) : line;
}

static const char *assignment(enum shell shell, const char *name, const char *value)
{
    return format(shell == SHELL_POWERSHELL ? "$env:%s = \"%s\"" : "set \"%s=%s\"", name, value);
}

static const char *search_path_line(enum shell shell, const struct fix *fix)
{
    if (ANY(directory, fix->search_directories, !can_be_quoted(directory)))
        return NULL;
    string_list entries =
        MAP_TO_STRINGS(directory, fix->search_directories,
                       fix->kind == FIX_PACKAGES
                           ? in_home(shell, format("%s\\%s", fix->packages.prefix, directory))
                           : directory);
    PUSH(entries, shell == SHELL_POWERSHELL ? "$env:PATH" : "%PATH%");
    return assignment(shell, "PATH", join(entries, ";"));
}

/* Our own text is left as it is, so that a wildcard in it stays one. */
static const char *with_argument(enum shell shell, const struct fix *fix)
{
    const char *text = fix->command.text, *argument = fix->command.arguments[0];
    if (!contains(text, "{}"))
        return text;
    const char *word = starts_with(text, "{}")   ? line_of(shell, STRING_LIST(argument))
                       : can_be_quoted(argument) ? quoted(shell, argument)
                                                 : NULL;
    return word ? replace_all(text, "{}", word) : NULL;
}

const char *windows_command_for(const struct process_group *group, const struct fix *fix)
{
    enum shell shell = group->machine->shell;
    command_list commands = fix->kind == FIX_PACKAGES
                                ? commands_for(group->python, group->machine, &fix->packages, false)
                                : (command_list){0};
    string_list steps = MAP_TO_STRINGS(words, commands, or_else(line_of(shell, *words), ""));
    if (fix->kind == FIX_COMMAND)
        PUSH(steps, or_else(with_argument(shell, fix), ""));
    if (fix->search_directories.count)
        PUSH(steps, or_else(search_path_line(shell, fix), ""));
    EACH (change, fix->changes) /* these come from our tables alone */
        PUSH(steps, assignment(shell, change->name, or_else(change->value, "")));
    if (!steps.count || has_string(steps, ""))
        return NULL;
    if (shell == SHELL_CMD)
        return join(steps, " && ");
    /* Windows PowerShell 5 has no &&. */
    const char *line = LAST(steps);
    for (size_t i = steps.count - 1; i-- > 0;)
        line = format("%s; if ($?) { %s }", steps.items[i], line);
    return line;
}
