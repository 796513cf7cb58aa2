#include "render/triage.h"

#include "diagnose/fingerprint.h"

static json_t *row_of(const char *input, const char *verdict, const struct finding *finding,
                      const char *summary, const char *error)
{
    const struct fix *fix = finding ? FIRST(finding->fixes) : NULL;
    return APPEND_OBJECT(
        NULL, {"input", input}, {"verdict", verdict}, {"code", finding ? code_of(finding) : NULL},
        {"fingerprint", finding ? fingerprint_of(finding) : NULL}, {"summary", summary},
        {"fix", fix ? fix->summary : NULL},
        {"command", fix ? command_for(finding->group, fix) : NULL}, {"error", error});
}

json_t *triage_row(const char *input, const struct report *report)
{
    const struct finding *first = FIRST(warnings_and_errors(report->findings));
    bool is_cause =
        report->verdict.kind == VERDICT_FAILED || report->verdict.kind == VERDICT_DEGRADED;
    if (!is_cause)
        first = FIND(each, report->findings, each->cause == CAUSE_UNSUPPORTED_PLATFORM);
    return row_of(input, verdict_name(report), first,
                  first ? first->summary : report->verdict.summary, NULL);
}

json_t *unreadable_row(const char *input, const char *error)
{
    return row_of(input, "unknown", NULL, error, error);
}

/* The rows with one fingerprint; or, of those with none, the rows with one verdict. */
struct row_group {
    const char *title;
    bool has_cause;
    LIST(json_t) rows;
};
typedef LIST(struct row_group) group_list;

static int largest_cause_first(const void *left_item, const void *right_item)
{
    const struct row_group *left = left_item, *right = right_item;
    if (left->has_cause != right->has_cause)
        return right->has_cause - left->has_cause;
    return (right->rows.count > left->rows.count) - (right->rows.count < left->rows.count);
}

static group_list groups_of(json_t *rows)
{
    group_list groups = {0};
    struct map by_title = {0};
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        const char *fingerprint = json_get_text(row, "fingerprint"),
                   *verdict =
                       json_get_text(row, "error") ? "not read" : json_get_text(row, "verdict"),
                   *title = or_else(fingerprint, verdict);
        struct row_group *group = map_get(&by_title, title);
        if (!group)
            map_put(&by_title, title,
                    group = PUSH(groups, NEW(struct row_group, title, .has_cause = fingerprint)));
        PUSH(group->rows, row);
    }
    SORT(groups, largest_cause_first);
    return groups;
}

static const char *count_text(const struct row_group *group)
{
    return format("%zu input%s", group->rows.count, group->rows.count > 1 ? "s" : "");
}

static void write_group_as_text(FILE *out, const struct row_group *group)
{
    fprintf(out, "%s (%s)\n", printable(group->title), count_text(group));
    EACH (row, group->rows)
        fprintf(out, "  %s  %s  %s\n", printable(json_get_text(row, "input")),
                json_get_text(row, "verdict"), printable(json_get_text(row, "summary")));
}

/* In a table, a bar ends the cell even inside a code span. */
static const char *cell(const char *text)
{
    return text ? replace_all(markdown_code(text), "|", "\\|") : "";
}

static void write_group_as_markdown(FILE *out, const struct row_group *group)
{
    fprintf(out, "### %s (%s)\n\n| Input | Verdict | Summary | First fix |\n|---|---|---|---|\n",
            markdown_code(group->title), count_text(group));
    EACH (row, group->rows)
        fprintf(out, "| %s | %s | %s | %s |\n", cell(json_get_text(row, "input")),
                json_get_text(row, "verdict"), cell(json_get_text(row, "summary")),
                cell(or_else(json_get_text(row, "command"), json_get_text(row, "fix"))));
}

void write_triage(FILE *out, json_t *rows, enum report_format format)
{
    group_list groups = groups_of(rows);
    json_t *tickets = json_array();
    EACH (group, groups) {
        if (format == FORMAT_JSON) {
            EACH (row, group->rows)
                json_array_append(tickets, row);
            continue;
        }
        fputs(group == FIRST(groups) ? "" : "\n", out);
        (format == FORMAT_MARKDOWN ? write_group_as_markdown : write_group_as_text)(out, group);
    }
    const char *json =
        json_line(json_pack("{s:i, s:o}", "schema", 1, "tickets", tickets), JSON_INDENT(1));
    fputs(format == FORMAT_JSON ? json : "", out);
    json_decref(rows);
}
