#include "render/report.h"

struct report *report_of(const struct snapshot *snapshot, finding_list findings)
{
    return NEW(struct report, snapshot, findings, decide_verdict(snapshot, findings),
               .rank_groups = find_rank_groups(snapshot, findings));
}

const char *verdict_name(const struct report *report)
{
    static const char *const names[] = {"ok", "degraded", "failed", "program-error", "unknown"};
    return names[report->verdict.kind];
}

long untraced_caller_of(const struct snapshot *snapshot)
{
    return snapshot->recency ? snapshot->recency->untraced_caller : 0;
}

const char *verdict_heading(const struct report *report)
{
    return format("%s%s", verdict_name(report),
                  untraced_caller_of(report->snapshot) ? ", for another program" : "");
}

static const char *age_text(long seconds)
{
    static const struct {
        const char *name;
        long seconds;
    } units[] = {{"day", 86400}, {"hour", 3600}, {"minute", 60}, {"second", 1}};
    EACH_ROW (unit, units)
        if (seconds >= 2 * unit->seconds)
            return format("%ld %ss ago", seconds / unit->seconds, unit->name);
    return "a second ago";
}

const char *command_text(const struct process_group *group)
{
    return format("%s%s", group->program, if_known(" ", group->script, ""));
}

const char *version_or_stub(const struct library *library)
{
    return library->is_stub ? "stub" : library->version;
}

const char *latest_command(const struct snapshot *snapshot)
{
    const struct process_group *first =
        FIND(group, snapshot->groups, group->is_first) ?: FIRST(snapshot->groups);
    if (snapshot->source != SOURCE_TRACE)
        return "cudatrace doctor";
    return first ? command_text(first) : "a program that loaded nothing";
}

const char *latest_run_text(const struct snapshot *snapshot)
{
    if (!snapshot->recency)
        return NULL;
    return format("%s, %s", latest_command(snapshot), age_text(snapshot->recency->age_seconds));
}

const char *with_age_of_run(const struct snapshot *snapshot, const char *text)
{
    enum { FRESH_SECONDS = 300 };
    const struct recency *recency = snapshot->recency;
    if (!recency || (recency->age_seconds <= FRESH_SECONDS && !recency->untraced_caller))
        return text;
    return format("%s, %s", age_text(recency->age_seconds), text);
}

const char *verdict_summary(const struct report *report)
{
    return with_age_of_run(report->snapshot, report->verdict.summary);
}

const char *attached_log(const struct snapshot *snapshot)
{
    return snapshot->source == SOURCE_LOG ? NULL : snapshot->log;
}

evidence_list evidence_shown(const struct finding *finding, bool is_verbose)
{
    return FILTER(line, finding->evidence, is_verbose || line->kind != EVIDENCE_VERBOSE);
}

const char *proof_text(const struct fix *fix)
{
    const char *detail = fix->proof.detail;
    if (fix->is_guess || (!fix->changes.count && !fix->earlier.count && !fix->proof.level))
        return NULL;
    if (fix->proof.level == PROOF_RERUN)
        return "checked: the program succeeded with this change";
    if (fix->proof.level == PROOF_LOADED)
        return format("checked in a probe%s", if_known(": ", detail, ""));
    if (fix->proof.level == PROOF_RESOLVED)
        return detail ? format("checked by replay: %s", detail)
                      : "checked: replaying the searches finds no fault after it";
    return detail ? format("not enough by itself: %s", detail) : "not tried";
}

bool is_load(const struct request *request)
{
    return request->kind == REQUEST_DLOPEN || request->kind == REQUEST_NEEDED ||
           request->kind == REQUEST_EXEC;
}

driver_error_list driver_errors_of(const struct snapshot *snapshot)
{
    driver_error_list errors = {0};
    EACH (group, snapshot->groups)
        EACH (error, group->driver_errors)
            merge_driver_error(&errors, arena_copy(error, sizeof *error));
    return errors;
}
