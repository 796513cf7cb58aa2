/* The text report. The findings and the verdict come last, so that they stay on the screen. */
#include "render/text.h"

#include "render/activity.h"
#include "render/history.h"

#define MOST_GROUPS_SHOWN 5
#define MOST_DIFFERENCES_SHOWN 3
#define MOST_CHANGES_SHOWN 5

const char *colour_of(enum severity severity)
{
    static const char *const colours[] = {"1;32", "1;36", "1;33", "1;31"}; /* green to red */
    return colours[severity];
}

const char *painted(const char *text, const char *colour, bool in_colour)
{
    return in_colour ? format("\033[%sm%s\033[0m", colour, text) : text;
}

bool shows_programs_error(const struct report *report)
{
    bool is_quoted_by_findings = (!report->snapshot->groups.count || paste_of(report->snapshot)) &&
                                 report->verdict.kind <= VERDICT_FAILED;
    return report->verdict.error.text && !is_quoted_by_findings;
}

static void write_facts(FILE *out, const struct report *report, bool in_colour)
{
    bool with_inventory = report->is_verbose || report->is_for_ticket;
    fact_list facts = facts_of_run(report, with_inventory);
    bool with_details = with_inventory || report->snapshot->source != SOURCE_TRACE ||
                        worst_severity(report->findings) > SEVERITY_NOTE;
    if (ANY(fact, facts, fact->kind != FACT_ERROR))
        fprintf(out, "%s\n", painted("cudatrace report", "1", in_colour));
    EACH (fact, facts)
        if (fact->kind == FACT_PLAIN || (fact->kind == FACT_DETAIL && with_details))
            write_wrapped(out, format("  %-9s ", fact->label), fact->text, 12);
}

static void write_rank_groups(FILE *out, const struct report *report)
{
    rank_group_list groups = report->rank_groups;
    if (groups.count)
        fprintf(out, "\nThe job has %zu %s\n", groups.count,
                groups.count > 1 ? "different stacks" : "stack");
    for (size_t i = 0; i < groups.count && i < MOST_GROUPS_SHOWN; i++) {
        const struct rank_group *group = groups.items[i];
        const char *line = format("%s: %s%s", ranks_text(group->members), rank_outcome_text(group),
                                  group->is_outlier ? "  <- the odd one out" : "");
        write_wrapped(out, "  ", line, 6);
        string_list differences = i ? rank_group_differences(groups, group) : (string_list){0};
        for (size_t j = 0; j < differences.count && j < MOST_DIFFERENCES_SHOWN; j++)
            write_wrapped(out, "    ", differences.items[j], 6);
    }
    if (groups.count > MOST_GROUPS_SHOWN)
        fprintf(out, "  and %zu more; --format json lists all\n", groups.count - MOST_GROUPS_SHOWN);
}

static void write_verification(FILE *out, const struct process_group *group, bool in_colour)
{
    static const char *const colours[] = {"2", "32", "31"};
    bool has_several_gpus = group->driver && group->driver->gpus.count > 1;
    int width = ANY(step, group->verification, step->kind == VERIFY_TOOLCHAIN) ? 9 : 8;
    if (group->verification.count)
        fputs("\nVerification\n", out);
    EACH (step, group->verification) {
        const char *name = format("  %-*s ", width, verification_names[step->kind]);
        const char *status = format("%-7s", step_status_names[step->status]);
        const char *time =
            step->status == STEP_SKIPPED ? "" : format("%ld ms", (step->microseconds + 500) / 1000);
        const char *gpu = has_several_gpus && step->gpu ? format("GPU %ld: ", step->gpu - 1) : "";
        /* The row is wrapped before the status gets its colour, which takes no columns. */
        const char *row =
            wrapped(format("%s%s %8s  ", name, status, time),
                    format("%s%s", gpu, or_else(step->detail, "unknown")), (size_t)width + 21);
        fprintf(out, "%s%s%s\n", name, painted(status, colours[step->status], in_colour),
                row + strlen(name) + strlen(status));
    }
}

static void write_section(FILE *out, const char *title, string_list lines)
{
    if (lines.count)
        fprintf(out, "\n%s\n", title);
    EACH (line, lines)
        write_wrapped(out, "  ", line, 4);
}

static void write_section_with_command(FILE *out, struct section section, bool in_colour)
{
    write_section(out, section.title, section.lines);
    if (section.command)
        fprintf(out, "  to go back:\n    %s\n",
                painted(printable(section.command), "1;32", in_colour));
}

static void write_paragraph(FILE *out, const char *lead, const char *text)
{
    fprintf(out, "\n%s\n", wrapped(lead, text, 2));
}

/* Scripts take this line with tail, so it is never wrapped. Too long a reason goes above it. */
static void write_verdict(FILE *out, const struct report *report, bool in_colour)
{
    const char *heading = format("verdict: %s", verdict_heading(report));
    const char *reason = printable(with_age_of_run(report->snapshot, report->verdict.reason));
    enum severity severity = SEVERITY_NONE;
    if (report->verdict.kind != VERDICT_OK)
        severity = worst_severity(report->findings) ?: SEVERITY_NOTE;
    fputc('\n', out);
    if (strlen(heading) + strlen(": ") + strlen(reason) > line_width()) {
        write_wrapped(out, "", reason, 0);
        reason = "see above";
    }
    fprintf(out, "%s: %s\n", painted(heading, colour_of(severity), in_colour), reason);
}

void write_text(FILE *out, const struct report *report, bool in_colour)
{
    write_facts(out, report, in_colour);
    if (report->is_verbose) {
        write_all_libraries(out, report);
        write_searches(out, report);
    } else {
        write_folded_libraries(out, report);
    }
    write_rank_groups(out, report);
    EACH (group, report->snapshot->groups)
        write_verification(out, group, in_colour);
    write_section_with_command(out, section_of_stacks(report->snapshot, report->is_verbose),
                               in_colour);
    write_section(out, "Not seen", report->verdict.limits);
    write_section(out, "Frameworks", labelled_lines(facts_of_frameworks(report)));
    write_section_with_command(
        out, section_of_changes(report, report->is_verbose ? SIZE_MAX : MOST_CHANGES_SHOWN),
        in_colour);
    /* After a success, the progress lines above have said it all. */
    if (report->is_verbose ||
        !ANY(finding, report->findings, ANY(fix, finding->fixes, fix->proof.level == PROOF_RERUN)))
        write_section_with_command(out, section_of_search(report), in_colour);
    if (shows_programs_error(report))
        write_paragraph(out, "the program's error: ", report->verdict.error.text);
    write_findings(out, report, in_colour);
    if (report->verdict.end_of_log)
        write_paragraph(out, "the log ends with: ", report->verdict.end_of_log);
    if (report->verdict.next_step)
        write_paragraph(out, "", report->verdict.next_step);
    if (untraced_caller_of(report->snapshot))
        write_paragraph(out, "",
                        format("The process that you are in is not that run. For it, use: "
                               "cudatrace report --pid %ld",
                               untraced_caller_of(report->snapshot)));
    write_verdict(out, report, in_colour);
}
