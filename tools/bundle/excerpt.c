#include "bundle/excerpt.h"

#include "diagnose/diagnose.h"
#include "diagnose/quoting.h"
#include "log/decode.h"
#include "query/run_errors.h"

#define UNTYPED_ERROR "(its words are left out)"

static string_list quotes_in(finding_list findings)
{
    string_list quotes = {0};
    EACH (finding, findings)
        EACH (symptom, finding->symptoms)
            add_unique(&quotes, symptom->quote);
    return quotes;
}

/* Whether the text has the quote, which lacks the line breaks and padding that it had there. */
static bool says(const char *text, const char *quote)
{
    return contains(text, quote) || contains(replace_all(normalize_log(text), "\n", " "), quote);
}

struct excerpting {
    const struct snapshot *snapshot;
    const struct process_group *group;
    string_list quotes;
};

/* Of a line that the user may not have seen, only the quoted part. */
static const char *lines_quoted(const char *text, struct excerpting from)
{
    string_list quotes = from.quotes;
    string_list lines = split(text, "\n"), kept = {0};
    EACH (line, lines)
        if (ANY(quote, quotes, contains(line, quote)) &&
            !is_hidden(from.snapshot, from.group, line))
            add_unique(&kept, line);
    EACH (quote, quotes)
        if (text && !ANY(line, kept, contains(line, quote)) && says(text, quote))
            PUSH(kept, quote);
    return kept.count ? join(kept, "\n") : NULL;
}

static const struct failure *excerpt_of(const struct failure *failure, struct excerpting from)
{
    if (!failure)
        return NULL;
    struct failure *sent = arena_copy(failure, sizeof *failure);
    sent->full_text = lines_quoted(failure->full_text, from);
    sent->topic_line = lines_quoted(failure->topic_line, from);
    if (!(sent->text = lines_quoted(failure->text, from))) {
        sent->text = or_else(failure->type, UNTYPED_ERROR);
        sent->importing.count = 0;
    }
    return sent;
}

struct snapshot *with_excerpts(const struct snapshot *snapshot)
{
    struct snapshot *sent = arena_copy(snapshot, sizeof *snapshot);
    snapshot_list parts = split_by_framework_run(snapshot);
    finding_list findings = diagnose_each_group(snapshot);
    string_list quotes = quotes_in(findings);
    EACH (part, parts) {
        const struct run_errors errors = find_run_errors(part);
        EACH (each, errors.fatal)
            EACH (message, each->messages)
                add_unique(&quotes, message->quote);
    }
    sent->groups = (__typeof__(sent->groups)){0};
    EACH (group, snapshot->groups) {
        struct process_group *copy = PUSH(sent->groups, arena_copy(group, sizeof *group));
        struct excerpting from = {snapshot, group, quotes};
        copy->redirected_output = NULL;
        copy->output = lines_quoted(group->output, from);
        copy->failure = excerpt_of(failure_of(group), from);
        copy->is_excerpt = group->output || group->failure;
    }
    return sent;
}
