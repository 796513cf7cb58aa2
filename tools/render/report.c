/* What the formats have in common. */
#include "render/environment.h"

struct report *report_of(const struct snapshot *snapshot, finding_list findings)
{
    return NEW(struct report, snapshot, findings, decide_verdict(snapshot, findings),
               .rank_groups = find_rank_groups(snapshot, findings));
}

const char *verdict_of(const struct report *report)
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
    return format("%s%s", verdict_of(report),
                  untraced_caller_of(report->snapshot) ? ", for another program" : "");
}

fact_list framework_lines(const struct report *report)
{
    fact_list lines = {0};
    EACH (run, report->snapshot->framework_runs)
        add_fact(&lines, format("%s%s", run->package, if_known(" ", run->version, "")),
                 where_it_computed(report->findings, run));
    return lines;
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
    evidence_list shown = {0};
    EACH (line, finding->evidence)
        if (is_verbose || line->kind != EVIDENCE_VERBOSE)
            PUSH(shown, line);
    return shown;
}

const char *proof_text(const struct fix *fix)
{
    static const char *const meanings[] = {
        "not tried", "checked: replaying the searches finds no fault after it",
        "checked in a probe", "checked: the program succeeded with this change"};
    if (!fix->changes.count && !fix->earlier.count)
        return NULL;
    if (!fix->proof.detail || fix->proof.level == PROOF_RERUN)
        return meanings[fix->proof.level];
    return format("%s: %s",
                  fix->proof.level == PROOF_LOADED ? meanings[PROOF_LOADED]
                  : fix->proof.level               ? "checked by replay"
                                                   : "not enough by itself",
                  fix->proof.detail);
}
