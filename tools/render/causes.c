/* Prints the table of causes, for `cudatrace explain`. */
#include "knowledge/priorities.h"
#include "render/report.h"

void write_cause(FILE *out, const struct cause_row *cause, enum report_format format)
{
    if (format == FORMAT_JSON) {
        json_t *json = json_pack("{s:i, s:s, s:s, s:s, s:o}", "schema", 1, "code", cause->code,
                                 "summary", cause->meaning, "fix", cause->fix, "wrong_advice",
                                 json_from_text(cause->wrong_advice));
        fputs(json_line(json, JSON_INDENT(1)), out);
    } else if (format == FORMAT_HTML) {
        write_html_head(out, cause->code);
        fprintf(out, "<h1>%s</h1><p>%s</p><p><b>Fix:</b> %s</p></body></html>\n", cause->code,
                html_text(cause->meaning), html_text(cause->fix));
    } else if (format == FORMAT_MARKDOWN) {
        fprintf(out, "### `%s`\n\n%s\n\n**Fix:** %s\n", cause->code, cause->meaning, cause->fix);
    } else {
        fprintf(out, "%s\n  cause   %s\n  fix     %s\n", cause->code, cause->meaning, cause->fix);
        if (cause->wrong_advice)
            fprintf(out, "  no help %s\n", cause->wrong_advice);
    }
}

static void write_priority_list(FILE *out, const struct priority_list *list)
{
    fprintf(out, "\n**%s**\n\n", list->title);
    for (int rank = 0; rank < MOST_RANKS && list->ranks[rank][0]; rank++) {
        string_list codes = {0};
        EACH_CAUSE (cause, list->ranks[rank])
            PUSH(codes, causes[*cause].code);
        fprintf(out, "%d. `%s`\n", rank + 1, join(codes, "`, `"));
    }
}

void write_causes_page(FILE *out)
{
    fputs("# Causes\n\nEach finding has one of these codes. `cudatrace explain CODE` prints its "
          "row, and\n`cudatrace explain --list` writes this page.\n",
          out);
    for (const struct cause_row *cause = causes + 1; cause < causes + CAUSE_COUNT; cause++) {
        if (cause->heading)
            fprintf(out,
                    "\n## %s\n\n| Code | Cause | Fix | What does not help |\n|---|---|---|---|\n",
                    cause->heading);
        fprintf(out, "| `%s` | %s | %s | %s |\n", cause->code, cause->meaning, cause->fix,
                or_else(cause->wrong_advice, ""));
    }
    fputs("\n## Priority\n\nWhen several causes fit one failure, the highest in its list is "
          "reported. Causes that share a line, or\nshare no list, tie: the finding is then "
          "`unexplained`, and names them all. If nothing failed, each of\nthem gets a finding.\n",
          out);
    for (size_t i = 0; i < priority_list_count; i++)
        write_priority_list(out, &priority_lists[i]);
}
