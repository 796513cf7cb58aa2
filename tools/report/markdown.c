/* For a GitHub issue: the verdict on top, details folded. Whatever came from the user's machine
 * stands in a code span or block, where it can neither mark up nor mention anyone. */
#include "report/report.h"
#include "snapshot/schema.h"

#include <stdlib.h>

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

static void write_block(FILE *out, const char *language, const char *text)
{
    string_list lines = split(text, "\n");
    const char *fence = fence_for(text, 3);
    fprintf(out, "%s%s\n", fence, language);
    EACH (line, lines)
        if (*line)
            fprintf(out, "%s\n", printable(replace_all(line, "\t", "    ")));
    fprintf(out, "%s\n\n", fence);
}

static void write_folded(FILE *out, const char *title, string_list lines)
{
    if (!lines.count)
        return;
    fprintf(out, "<details><summary>%s</summary>\n\n", title);
    write_block(out, "text", join(lines, "\n"));
    fputs("</details>\n\n", out);
}

static void write_finding(FILE *out, const struct finding *finding)
{
    char *text = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&text, &size);
    if (!memory)
        fail("out of memory");
    write_finding_text(memory, finding, false);
    fclose(memory);
    write_block(out, "text", text);
    free(text);
}

void write_markdown(FILE *out, const struct report *report)
{
    const struct snapshot *snapshot = report->snapshot;
    fprintf(out, "### cudatrace verdict: %s\n\n%s\n\n", verdict_of(report),
            markdown_code(verdict_text(report)));
    EACH (finding, report->findings)
        write_finding(out, finding);

    string_list context = {0}, libraries = {0}, groups = {0}, steps = {0}, limits = {0};
    fact_list circumstances = circumstances_of(report);
    EACH (fact, circumstances)
        PUSH(context, format("%-9s %s", fact->label, printable(fact->text)));
    library_list cuda = libraries_of(snapshot, true);
    EACH (library, cuda)
        PUSH(libraries,
             printable(format("%-32s %-12s %s  [%s]  %s", library->name,
                              or_else(library->version, "?"), library->path,
                              or_else(library->rule, "?"), or_else(package_text(library), ""))));
    EACH (group, report->groups)
        PUSH(groups,
             printable(format("%s: %s  %s", ranks_text(group->members.items, group->members.count),
                              group->codes.count ? join(group->codes, ", ") : "ok",
                              join(group_differences(report, group), "; "))));
    EACH (stack, snapshot->stacks)
        EACH (step, stack->verification)
            PUSH(steps, printable(format("%-8s %-7s %s", step->step,
                                         step_status_names[step->status], step->detail)));
    EACH (limit, snapshot->limits)
        PUSH(limits, printable(limit));
    write_folded(out, "Program and machine", context);
    write_folded(out, format("CUDA libraries (%zu)", libraries.count), libraries);
    write_folded(out, "Ranks", groups);
    write_folded(out, "Verification", steps);
    write_folded(out, "Harmless misses",
                 split(all_harmless_misses(snapshot).count
                           ? printable(join(all_harmless_misses(snapshot), ", "))
                           : NULL,
                       ""));
    write_folded(out, "Not seen", limits);
    write_folded(out, "The program's output", split(snapshot->log, "\n"));
}
