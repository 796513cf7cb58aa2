/* Writes the output of `cudatrace diff`, in each format. */
#include "diagnose/differences.h"
#include "render/report.h"

static void write_row(FILE *out, enum report_format style, const char *title, const char *good,
                      const char *bad)
{
    good = equal(good, "") ? "(empty)" : or_else(good, "(none)");
    bad = equal(bad, "") ? "(empty)" : or_else(bad, "(none)");
    if (style == FORMAT_HTML)
        fprintf(out,
                "<h2>%s</h2><table><tr><th>good</th><td>%s</td></tr>"
                "<tr><th>bad</th><td>%s</td></tr></table>\n",
                html_text(title), html_text(good), html_text(bad));
    else if (style == FORMAT_MARKDOWN)
        fprintf(out, "- %s\n  - good: %s\n  - bad: %s\n", markdown_code(title), markdown_code(good),
                markdown_code(bad));
    else
        fprintf(out, "%s\n  good  %s\n  bad   %s\n", printable(title), printable(good),
                printable(bad));
}

void write_diff(FILE *out, const struct report *good, const struct report *bad,
                enum report_format style)
{
    difference_list differences =
        find_differences(good->snapshot, good->findings, bad->snapshot, bad->findings);
    finding_list new_findings = findings_only_in(bad->findings, good->findings);
    if (style == FORMAT_JSON) {
        json_t *json = json_pack("{s:i, s:s, s:s}", "schema", 1, "good_verdict", verdict_name(good),
                                 "bad_verdict", verdict_name(bad));
        json_t *array = add_array(json, "differences");
        EACH (difference, differences)
            APPEND_OBJECT(array, {"kind", difference->kind}, {"name", difference->name},
                          {"good", difference->good}, {"bad", difference->bad});
        json_object_set_new(json, "findings", findings_to_json(new_findings, false));
        fputs(json_line(json, JSON_INDENT(1)), out);
        return;
    }
    if (style == FORMAT_HTML) {
        write_html_head(out, "cudatrace diff");
        fputs("<h1>What differs, the likeliest cause first</h1>\n", out);
    }
    EACH (difference, differences)
        write_row(out, style, format("%s %s", difference->kind, difference->name), difference->good,
                  difference->bad);
    EACH (finding, new_findings)
        write_row(out, style, format("finding %s", code_of(finding)), NULL, finding->summary);
    if (!differences.count && !new_findings.count)
        fputs("No difference in libraries, packages, variables or driver.\n", out);
    fputs(style == FORMAT_HTML ? "</body></html>\n" : "", out);
}
