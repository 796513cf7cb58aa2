/* What the formats have in common. */
#include "render/report.h"

#include "base/map.h"
#include "diagnose/blind_spots.h"
#include "diagnose/verdict.h"
#include "knowledge/libraries.h"

struct report *report_of(const struct snapshot *snapshot, finding_list findings)
{
    struct report *report = NEW(struct report, .snapshot = snapshot, .findings = findings);
    report->verdict = decide_verdict(snapshot, findings);
    EACH (limit, snapshot->limits)
        PUSH(report->limits, limit);
    if (report->verdict.kind != VERDICT_FAILED)
        add_unique(&report->limits, blind_spot_of(snapshot));
    report->rank_groups = find_rank_groups(snapshot, findings);
    return report;
}

const char *verdict_of(const struct report *report)
{
    static const char *const names[] = {"ok", "degraded", "failed", "program-error", "unknown"};
    return names[report->verdict.kind];
}

static long untraced_caller(const struct report *report)
{
    return report->snapshot->recency ? report->snapshot->recency->untraced_caller : 0;
}

const char *verdict_heading(const struct report *report)
{
    return format("%s%s", verdict_of(report),
                  untraced_caller(report) ? ", for another program" : "");
}

const struct finding *finding_behind(const struct report *report, const struct framework_run *run)
{
    return FIND(finding, report->findings, CONTAINS(finding->framework_runs, run));
}

static const char *place_text(const struct report *report, const struct framework_run *run)
{
    const struct finding *finding = finding_behind(report, run);
    if (!finding)
        return format("on the GPU%s", if_known(", ", run->condition, ""));
    return format("%s, because of %s", run->device == DEVICE_CPU ? "on the CPU" : "failed",
                  code_of(finding));
}

fact_list framework_lines(const struct report *report)
{
    fact_list lines = {0};
    EACH (run, report->snapshot->framework_runs)
        PUSH(lines, NEW(struct fact, format("%s%s", run->package, if_known(" ", run->version, "")),
                        .text = place_text(report, run)));
    return lines;
}

static const char *places_text(const struct report *report)
{
    string_list on_gpu = {0}, parts = {0};
    EACH (run, report->snapshot->framework_runs) {
        if (run->device == DEVICE_GPU && !run->condition)
            PUSH(on_gpu, run->title);
        else
            PUSH(parts, format("%s computed %s", run->title, place_text(report, run)));
    }
    add_unique(&parts, on_gpu.count ? format("%s computed on the GPU", join_prose(on_gpu)) : NULL);
    return join(parts, "; ");
}

static const char *reason_text(const struct report *report)
{
    const struct process_group *group = FIRST(report->snapshot->groups);
    if (report->verdict.reason)
        return report->verdict.reason;
    if (report->snapshot->framework_runs.count)
        return places_text(report);
    if (report->snapshot->source == SOURCE_LOG)
        return "the log shows only harmless messages";
    if (report->snapshot->source != SOURCE_TRACE && group && group->verification.count)
        return "no fault found";
    if (report->snapshot->pid)
        return "no fault in what can be seen without a trace";
    if (report->snapshot->source != SOURCE_TRACE)
        return report->snapshot->limits.count ? "no load would fail, of those that were checked"
                                              : "no load would fail";
    if (report->snapshot->limits.count)
        return "no fault in what could be seen";
    return libraries_of(report->snapshot, true).count
               ? "no fault found"
               : "no CUDA library was loaded, and no fault found";
}

const char *verdict_text(const struct report *report)
{
    enum { FRESH_SECONDS = 300 };
    const struct recency *recency = report->snapshot->recency;
    if (!recency || (recency->age_seconds <= FRESH_SECONDS && !recency->untraced_caller))
        return reason_text(report);
    return format("%s, %s", age_text(recency->age_seconds), reason_text(report));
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

library_list libraries_of(const struct snapshot *snapshot, bool cuda_only)
{
    library_list libraries = {0};
    struct map known = {0};
    EACH (group, snapshot->groups) {
        if (snapshot->framework_runs.count && !group->framework_run)
            continue; /* the audit opens every file that there is */
        EACH (library, group->libraries) {
            /* Our own executable stands in for a program where there is none. */
            bool is_stand_in = library->rule == SEARCH_PROGRAM &&
                               equal(library->name, "cudatrace") && group->requests.count > 1;
            bool is_cuda = is_cuda_library(library->name) ||
                           (library->device_code.count &&
                            ((snapshot->source == SOURCE_FILES && !group->is_audit) ||
                             library->rule == SEARCH_PROGRAM));
            if ((is_cuda || !cuda_only) && !is_stand_in && !library->is_unmapped &&
                map_add(&known, format("%s %s", library->path, or_else(library->build_id, ""))))
                PUSH(libraries, library);
        }
    }
    return libraries;
}
