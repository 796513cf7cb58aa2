#include "render/history.h"

#include "diagnose/changes.h"
#include "fix/go_back.h"
#include "query/phrases.h"

#define MOST_NAMED 60 /* of the changes in one experiment */

/* The latest installs are a weaker sign, and say nothing of an error in the user's own code. */
static struct ranked_changes changes_to_show(const struct report *report)
{
    const struct history *history = report->snapshot->history;
    enum verdict_kind verdict = report->verdict.kind;
    if (!history || verdict == VERDICT_OK ||
        (verdict == VERDICT_PROGRAM_ERROR && !history->worked_at))
        return (struct ranked_changes){0};
    return rank_changes(report->snapshot, report->findings);
}

/* A new package is removed only if it bears on the error, or if nothing else has changed. */
static const char *command_to_go_back(const struct report *report, struct ranked_changes ranked)
{
    if (!ranked.group || !report->snapshot->history->worked_at)
        return NULL;
    change_list changes = {0};
    for (size_t i = 0; i < ranked.all.count; i++) {
        struct change *change = ranked.all.items[i];
        if (i < ranked.bearing || change->kind != CHANGED_PACKAGE || change->before)
            PUSH(changes, change);
    }
    const struct fix *fix = go_back_to_all(ranked.group, changes.count ? changes : ranked.all);
    return fix ? command_for(ranked.group, fix) : NULL;
}

static const char *value_text(const struct change *change, const char *value)
{
    static const char *const absences[] = {"not installed", "unset", "none", "not found"};
    if (!value)
        return absences[change->kind];
    return *value ? value : "empty";
}

static const char *change_text(const struct history *history, const struct change *change)
{
    if (history->worked_at)
        return format("%s: %s -> %s", change->name, value_text(change, change->from),
                      value_text(change, change->to));
    long installed_at = change->now ? change->now->installed_at / 1000000 : history->run_at;
    return format("%s %s, %s before this run", change->name, change->to,
                  duration_text(history->run_at - installed_at));
}

struct section section_of_changes(const struct report *report, size_t most)
{
    const struct history *history = report->snapshot->history;
    if (!history || report->verdict.kind == VERDICT_OK)
        return (struct section){0};
    struct ranked_changes ranked = changes_to_show(report);
    const struct finding *first = FIRST(report->findings);
    bool has_cause = first && first->severity > SEVERITY_NOTE && first->cause != CAUSE_UNEXPLAINED;
    if (!history->worked_at && (!ranked.all.count || (has_cause && !ranked.bearing)))
        return (struct section){0};
    struct section section = {"Installed last; no earlier run of this command is known",
                              .command = command_to_go_back(report, ranked)};
    if (history->worked_at)
        section.title = format("Changed since this command last worked, %s earlier",
                               duration_text(history->run_at - history->worked_at));
    for (size_t i = 0; i < ranked.all.count && i < most; i++)
        PUSH(section.lines, format("%s%s", change_text(history, ranked.all.items[i]),
                                   i < ranked.bearing ? "  <- bears on the error" : ""));
    if (ranked.all.count > most)
        PUSH(section.lines,
             format("and %zu more; --format json lists all", ranked.all.count - most));
    if (history->left_out)
        PUSH(section.lines, format("%ld other packages or libraries, which a bundle does not name",
                                   history->left_out));
    if (!section.lines.count)
        PUSH(section.lines, "no package, recorded variable, driver or library");
    return section;
}

const char *experiment_text(const struct experiment *experiment, size_t most_named)
{
    static const char *const outcomes[] = {"the same error", "another error", "succeeded",
                                           "stopped at the time limit", "not run"};
    string_list names = experiment->changes;
    const char *changes = names.count > most_named ? format("%s, ..., %s (%zu changes)",
                                                            FIRST(names), LAST(names), names.count)
                                                   : join(names, ", ");
    return format("%s: %s%s", names.count ? changes : "no change", outcomes[experiment->outcome],
                  if_known(" (", or_else(experiment->error, experiment->error_type), ")"));
}

struct section section_of_search(const struct report *report)
{
    const struct search_log *search = report->snapshot->search;
    if (!search)
        return (struct section){0};
    struct section section = {
        "What fix --search tried",
        .lines = MAP_TO_STRINGS(each, search->experiments, experiment_text(each, MOST_NAMED))};
    EACH (line, search->not_tried)
        PUSH(section.lines, format("not tried: %s", line));
    PUSH(section.lines, format("result: %s", search->conclusion));
    return section;
}

static json_t *search_to_json(const struct search_log *search)
{
    if (!search)
        return json_null();
    json_t *json = APPEND_OBJECT(NULL, {"conclusion", search->conclusion}),
           *experiments = add_array(json, "experiments");
    EACH (each, search->experiments)
        json_object_set_new(APPEND_OBJECT(experiments,
                                          {"outcome", rerun_outcome_names[each->outcome]},
                                          {"error", or_else(each->error, each->error_type)}),
                            "changes", json_from_strings(each->changes));
    json_object_set_new(json, "not_tried", json_from_strings(search->not_tried));
    return json;
}

static json_t *time_to_json(long seconds)
{
    return seconds ? json_integer(seconds) : json_null();
}

void add_history_to_json(json_t *json, const struct report *report)
{
    const struct history *history = report->snapshot->history;
    struct ranked_changes ranked = changes_to_show(report);
    json_t *changes = add_array(json, "changes"), *earlier = json_null();
    for (size_t i = 0; i < ranked.all.count; i++) {
        const struct change *change = ranked.all.items[i];
        const struct fix *fix =
            history->worked_at && ranked.group ? go_back_fix(ranked.group, change) : NULL;
        json_t *object =
            APPEND_OBJECT(changes, {"kind", change_kind_names[change->kind]},
                          {"name", change->name}, {"from", change->from}, {"to", change->to},
                          {"command", fix ? command_for(ranked.group, fix) : NULL});
        json_object_set_new(object, "related", json_boolean(i < ranked.bearing));
        json_object_set_new(object, "installed_at",
                            time_to_json(change->now ? change->now->installed_at / 1000000 : 0));
    }
    if (history && history->worked_at && report->verdict.kind != VERDICT_OK) {
        earlier = APPEND_OBJECT(NULL, {"command", command_to_go_back(report, ranked)});
        json_object_set_new(earlier, "time", time_to_json(history->worked_at));
    }
    json_object_set_new(json, "last_good_run", earlier);
    json_object_set_new(json, "search", search_to_json(report->snapshot->search));
}
