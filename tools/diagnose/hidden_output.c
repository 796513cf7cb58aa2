#include "diagnose/hidden_output.h"

#include "log/gpu_errors.h"

#define NOT_QUOTED "not quoted, because its standard error was redirected"

static bool printed_visibly(const struct process_group *group, const char *line)
{
    return contains(group->output, line) && !contains(group->redirected_output, line);
}

bool is_hidden(const struct snapshot *snapshot, const struct process_group *group, const char *line)
{
    return line && group->redirected_output && !contains(snapshot->log, line) &&
           !ANY(other, snapshot->groups, printed_visibly(other, line));
}

/* The part of the symptom's quote that the trace has anyway, such as a library's name; or NULL. */
static const char *traced_part(const struct symptom *symptom)
{
    const struct fault *fault = symptom->fault;
    const char *const known[] = {symptom->request ? symptom->request->error : NULL,
                                 fault ? fault->symbol : NULL, fault ? fault->version : NULL,
                                 symptom->symbol,
                                 symptom->subject ? base_name(symptom->subject) : NULL};
    const char *const *repeated = FIND_ROW(text, known, *text && contains(symptom->quote, *text));
    return repeated ? *repeated : NULL;
}

void limit_quote(const struct snapshot *snapshot, struct symptom *symptom)
{
    /* A finding in one process may quote the error of another. */
    bool is_quote_hidden = !symptom->message &&
                           ANY(group, snapshot->groups,
                               (group == symptom->group ||
                                contains(group->redirected_output, or_else(symptom->quote, ""))) &&
                                   is_hidden(snapshot, group, symptom->quote));
    if (is_quote_hidden)
        symptom->quote = or_else(recognised_part(symptom->quote), traced_part(symptom));
}

const char *quotable_error(const struct snapshot *snapshot, const struct process_group *group,
                           const struct failure *failure)
{
    if (!is_hidden(snapshot, group, failure->text))
        return shortened_line(failure->text);
    const char *part = recognised_part(failure->text);
    if (part)
        return shortened_line(starts_with(part, or_else(failure->type, ""))
                                  ? part
                                  : format("%s: %s", failure->type, part));
    return failure->type ? format("%s (the message is " NOT_QUOTED ")", failure->type)
                         : "(" NOT_QUOTED ")";
}
