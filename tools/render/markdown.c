/* The Markdown report, for a GitHub issue: the verdict on top, details folded. Whatever came from
 * the user's machine stands in a code span or block, where it can neither mark up nor mention
 * anyone. */
#include "diagnose/diagnose.h"
#include "diagnose/fingerprint.h"
#include "render/activity.h"
#include "render/history.h"
#include "render/text.h"

#include <stdlib.h>

/* GitHub refuses a comment of more than 65,536 characters. */
#define MOST_LOG_BYTES 16000
#define MOST_FINDINGS_SHOWN 10
#define MOST_LINES_FOLDED 40
#define MOST_LINES_OF_STACKS 100

/* A run of backticks that is longer than any in the text. */
static const char *fence_for(const char *text, size_t shortest)
{
    size_t length = shortest;
    for (; (text = strchr(text, '`')); text += strspn(text, "`"))
        length = strspn(text, "`") >= length ? strspn(text, "`") + 1 : length;
    return memset(arena_allocate(length + 1), '`', length);
}

const char *markdown_code(const char *text)
{
    const char *plain = printable(text), *fence = fence_for(plain, 1),
               *padding = strchr(plain, '`') || !*plain ? " " : "";
    return format("%s%s%s%s%s", fence, padding, plain, padding, fence);
}

static void write_block(FILE *out, const char *text)
{
    const char *fence = fence_for(text, 3);
    fprintf(out, "%stext\n", fence);
    EACH (line, split(text, "\n"))
        if (*line)
            fprintf(out, "%s\n", printable(replace_all(line, "\t", "    ")));
    fprintf(out, "%s\n\n", fence);
}

static void write_folded(FILE *out, const char *title, const char *text)
{
    if (!text || !*text)
        return;
    fprintf(out, "<details><summary>%s</summary>\n\n", title);
    write_block(out, text);
    fputs("</details>\n\n", out);
}

/* Up to `most` rows, on one line each. */
static const char *lines_of(string_list rows, size_t most)
{
    string_list lines = {0};
    for (size_t i = 0; i < rows.count && i < most; i++)
        PUSH(lines, printable(rows.items[i]));
    if (rows.count > most)
        PUSH(lines, format("and %zu more; the JSON has them all", rows.count - most));
    return join(lines, "\n");
}

static void write_section(FILE *out, struct section section)
{
    if (section.command)
        PUSH(section.lines, format("to go back: %s", section.command));
    write_folded(out, section.title, lines_of(section.lines, SIZE_MAX));
}

static void write_finding(FILE *out, const struct finding *finding, bool is_verbose)
{
    char *text = NULL;
    size_t size = 0;
    FILE *memory = check_allocation(open_memstream(&text, &size));
    write_finding_text(memory, finding, is_verbose, false);
    fprintf(memory, "  %-8s %s\n", "cause", printable(fingerprint_of(finding)));
    fclose(memory);
    write_block(out, text);
    free(text);
}

static const char *end_of_log(const char *log)
{
    if (!log || strlen(log) <= MOST_LOG_BYTES)
        return log;
    const char *end = last_bytes(log, MOST_LOG_BYTES);
    return format("[the start is left out]\n%s", or_else(after(end, "\n"), end));
}

void write_markdown(FILE *out, const struct report *report)
{
    const struct snapshot *snapshot = report->snapshot;
    fprintf(out, "### cudatrace verdict: %s\n\n%s\n\n", verdict_heading(report),
            markdown_code(verdict_summary(report)));
    fputs(if_known("", report->verdict.next_step, "\n\n"), out);
    string_list frameworks = labelled_lines(facts_of_frameworks(report));
    EACH (line, frameworks)
        fprintf(out, "- %s\n%s", markdown_code(line), line == LAST(frameworks) ? "\n" : "");
    for (size_t i = 0; i < report->findings.count && i < MOST_FINDINGS_SHOWN; i++)
        write_finding(out, report->findings.items[i], report->is_verbose);
    if (report->findings.count > MOST_FINDINGS_SHOWN)
        fprintf(out, "The JSON has %zu more findings.\n\n",
                report->findings.count - MOST_FINDINGS_SHOWN);

    string_list context = MAP_TO_STRINGS(fact, facts_of_run(report, true),
                                         format("%-9s %s", fact->label, fact->text));
    string_list libraries = MAP_TO_STRINGS(library, distinct_cuda_libraries(snapshot),
                                           format("%-32s %-12s %s  [%s]  %s", library->name,
                                                  or_else(library->version, "?"), library->path,
                                                  or_else(rule_name(library), "?"),
                                                  or_else(package_text(library), "")));
    string_list rank_groups =
        MAP_TO_STRINGS(group, report->rank_groups,
                       format("%s: %s  %s", ranks_text(group->members), rank_outcome_text(group),
                              join(rank_group_differences(report->rank_groups, group), "; ")));
    string_list steps = {0};
    EACH (group, snapshot->groups)
        EACH (step, group->verification)
            PUSH(steps, format("%-8s %-7s %s", verification_names[step->kind],
                               step_status_names[step->status], step->detail));
    write_section(out, section_of_changes(report, MOST_LINES_FOLDED));
    write_section(out, section_of_search(report));
    write_folded(out, "Program and machine", lines_of(context, SIZE_MAX));
    write_folded(out, format("CUDA libraries (%zu)", libraries.count),
                 lines_of(libraries, MOST_LINES_FOLDED));
    write_folded(out, "Stacks",
                 lines_of(section_of_stacks(snapshot, true).lines, MOST_LINES_OF_STACKS));
    write_folded(out, "Ranks", lines_of(rank_groups, MOST_LINES_FOLDED));
    write_folded(out, "Verification", lines_of(steps, SIZE_MAX));
    write_folded(out, "Harmless misses", printable(join(harmless_misses(snapshot), ", ")));
    write_folded(out, "Not seen", lines_of(report->verdict.limits, MOST_LINES_FOLDED));
    write_folded(out, "The program's output", end_of_log(attached_log(snapshot)));
}
