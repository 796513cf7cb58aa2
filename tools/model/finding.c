#include "model/finding.h"

const char *const severity_names[] = {"none", "note", "warning", "error"};

#define FORMATTED(last)                                                                            \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, last);                                                                 \
        const char *formatted = format_list(last, arguments);                                      \
        va_end(arguments);                                                                         \
        formatted;                                                                                 \
    })

void headline(struct finding *finding, const char *format, ...)
{
    finding->summary = FORMATTED(format);
}

void say(struct finding *finding, const char *label, const char *format, ...)
{
    const char *text = FORMATTED(format);
    EACH (fact, finding->evidence)
        if (equal(fact->text, text) && equal(fact->label, label))
            return;
    PUSH(finding->evidence, NEW(struct fact, label, text));
}

void advise(struct finding *finding, const char *command, const char *format, ...)
{
    const char *summary = FORMATTED(format);
    PUSH(finding->fixes, NEW(struct fix, summary, .command = command));
}

const char *command_for_changes(variable_list changes)
{
    string_list commands = {0};
    EACH (change, changes)
        PUSH(commands, change->value ? format("export %s=%s", shell_word(change->name),
                                              shell_quote(change->value))
                                     : format("unset %s", shell_word(change->name)));
    return join(commands, "; ");
}

bool same_changes(variable_list left, variable_list right)
{
    return equal(command_for_changes(left), command_for_changes(right));
}

enum severity worst_severity(finding_list findings)
{
    enum severity worst = SEVERITY_NONE;
    EACH (finding, findings)
        worst = finding->severity > worst ? finding->severity : worst;
    return worst;
}
