/* One page with no script and no outside reference. */
#include "cuda/libraries.h"
#include "diagnose/wording.h"
#include "report/report.h"
#include "snapshot/schema.h"

#define MOST_STACKS_DRAWN 4

static const char style[] =
    ":root{color-scheme:light "
    "dark;--bg:#fff;--fg:#1c2128;--dim:#59636e;--line:#d1d9e0;--card:#f6f8fa;"
    "--error:#c21f2e;--warning:#8a5d00;--note:#0b62c4;--ok:#1a7436}"
    "@media(prefers-color-scheme:dark){:root{--bg:#0f1319;--fg:#e4eaf0;--dim:#98a2ae;--line:#"
    "39414b;--card:#181e26;"
    "--error:#ff7f78;--warning:#e0b14a;--note:#72b4ff;--ok:#56d070}}"
    "body{font:15px/1.5 "
    "system-ui,sans-serif;background:var(--bg);color:var(--fg);max-width:76rem;margin:2rem "
    "auto;padding:0 1rem}"
    "h1{font-size:1.5rem;margin:0}h2{font-size:1.15rem;margin:2rem 0 "
    ".5rem}h3{font-size:1rem;margin:0 0 .5rem}"
    "code,pre,td,summary,svg text{font:13px/1.5 "
    "ui-monospace,monospace}td,p,h3,summary{overflow-wrap:anywhere}"
    "pre{background:var(--bg);border:1px solid "
    "var(--line);border-radius:6px;padding:.5rem;margin:.3rem "
    "0;white-space:pre-wrap;overflow-wrap:anywhere}"
    "pre.command{user-select:all}table{border-collapse:collapse}th,td{text-align:left;vertical-"
    "align:top;padding:.1rem 1rem .1rem 0}"
    "th{color:var(--dim);font-weight:500;font-size:13px;white-space:nowrap}td.short{white-space:"
    "nowrap}"
    "article{background:var(--card);border-left:4px solid;border-radius:6px;padding:.8rem "
    "1rem;margin:1rem 0}article>*{color:var(--fg)}article p{margin:.6rem 0 0}"
    ".error,.failed{color:var(--error)}.warning,.degraded,.unknown{color:var(--warning)}.note{"
    "color:var(--note)}.ok,.passed,.resolved{color:var(--ok)}"
    ".dim,.skipped,article .dim{color:var(--dim)}summary{cursor:pointer}details table{margin:.2rem "
    "0 .5rem 1.5rem}.graph{overflow-x:auto}"
    "svg rect{fill:var(--card);stroke:var(--line)}svg text{fill:var(--fg);font-size:12px}svg "
    "path{fill:none;stroke:var(--dim);opacity:.6}"
    "svg .cuda rect{stroke:var(--ok)}svg .faulty rect,svg "
    "path.faulty{stroke:var(--error);stroke-width:2;opacity:1}svg .faulty text{fill:var(--error)}"
    "svg .absent rect{stroke-dasharray:4 3}";

const char *html_text(const char *text)
{
    static const char *const entities[][2] = {
        {"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}};
    text = printable(text);
    EACH_ROW (entity, entities)
        text = strpbrk(text, (*entity)[0]) ? replace_all(text, (*entity)[0], (*entity)[1]) : text;
    return text;
}

void write_html_head(FILE *out, const char *title)
{
    fprintf(out,
            "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
            "'unsafe-inline'\">"
            "<meta name=\"viewport\" "
            "content=\"width=device-width,initial-scale=1\"><title>%s</title><style>%s</style></"
            "head><body>\n",
            html_text(title), style);
}

static void write_fact(FILE *out, const char *label, const char *text)
{
    fprintf(out, "<tr><th>%s</th><td>%s</td></tr>\n", html_text(label), html_text(text));
}

static void write_fix(FILE *out, const struct finding *finding, const struct fix *fix)
{
    fprintf(out, "<p><b>Fix:</b> %s</p>", html_text(fix->summary));
    if (fix->command)
        fprintf(out, "<pre class=\"command\">%s</pre>", html_text(fix->command));
    if (!fix->changes.count)
        return;
    fprintf(out, "<div class=\"dim\">%s</div><details><summary>Make it last</summary><table>",
            html_text(proof_text(fix)));
    fact_list ways = ways_to_keep(finding->stack, fix->changes);
    EACH (way, ways)
        write_fact(out, way->label, way->text);
    fputs("</table></details>", out);
}

static void write_finding(FILE *out, const struct finding *finding)
{
    const char *severity = severity_names[finding->severity];
    fprintf(out, "<article class=\"%s\"><h3><span class=\"%s\">%s[%s]</span> %s</h3><table>",
            severity, severity, severity, finding->code, html_text(finding->summary));
    if (ranks_text(finding->members.items, finding->members.count))
        write_fact(out, "where", ranks_text(finding->members.items, finding->members.count));
    EACH (fact, finding->evidence)
        write_fact(out, fact->label, fact->text);
    fputs("</table>", out);
    EACH (fix, finding->fixes)
        write_fix(out, finding, fix);
    fputs("</article>\n", out);
}

static void write_search(FILE *out, const struct stack *stack, const struct request *request)
{
    write_fact(out, "asked by", request->by);
    EACH (step, request->steps)
        write_fact(out, rule_text(step->rule, step->entry, request->by),
                   format("%s: %s", or_else(step->path, "no entry"),
                          step->state == FILE_OK ? "chosen" : file_state_names[step->state]));
    const struct library *library = request->path ? library_at(stack, request->path) : NULL;
    if (request->path && !request->steps.count)
        write_fact(out,
                   library && equal(library->needed_by, request->by)
                       ? rule_text(library->rule, library->entry, request->by)
                       : "already loaded",
                   request->path);
    for (size_t i = 0; library && request->steps.count && i < library->rivals.count; i++)
        write_fact(
            out,
            rule_text(library->rivals.items[i]->rule, library->rivals.items[i]->entry, request->by),
            format("%s: lost, as it comes later", library_text(library->rivals.items[i])));
    if (request->error)
        write_fact(out, "error", request->error);
}

static void write_loads(FILE *out, const struct stack *stack)
{
    fputs("<h2>Loads, in order</h2><p class=\"dim\">Open one to see its search step by step.</p>\n",
          out);
    EACH (request, stack->requests) {
        if (request->kind != REQUEST_DLOPEN && request->kind != REQUEST_NEEDED &&
            request->kind != REQUEST_EXEC)
            continue;
        const char *outcome = outcome_names[request->outcome];
        fprintf(out,
                "<details><summary><span class=\"%s\">%s</span> <span class=\"dim\">%s</span> "
                "%s%s%s <span class=\"dim\">for %s</span></summary><table>",
                outcome, outcome, request_kind_names[request->kind],
                is_cuda_library(request->name) ? "<b>" : "", html_text(base_name(request->name)),
                is_cuda_library(request->name) ? "</b>" : "", html_text(base_name(request->by)));
        write_search(out, stack, request);
        fputs("</table></details>\n", out);
    }
}

static void write_tables(FILE *out, const struct report *report)
{
    fact_list circumstances = circumstances_of(report);
    fputs(circumstances.count ? "<h2>Program and machine</h2><table>" : "<table>", out);
    EACH (fact, circumstances)
        write_fact(out, fact->label, fact->text);
    EACH (group, report->groups)
        write_fact(out, "ranks",
                   format("%s: %s  %s", ranks_text(group->members.items, group->members.count),
                          group->codes.count ? join(group->codes, ", ") : "ok",
                          join(group_differences(report, group), "; ")));
    EACH (stack, report->snapshot->stacks)
        EACH (step, stack->verification)
            write_fact(out, format("verify %s", step->step),
                       format("%s: %s", step_status_names[step->status], step->detail));
    EACH (limit, report->snapshot->limits)
        write_fact(out, "not seen", limit);
    fputs("</table>\n", out);

    library_list libraries = libraries_of(report->snapshot, true);
    if (libraries.count)
        fputs("<h2>CUDA "
              "libraries</h2><table><tr><th>Library</th><th>Version</th><th>Rule</th><th>Package</"
              "th><th>File</th></tr>\n",
              out);
    EACH (library, libraries)
        fprintf(out,
                "<tr><td class=\"short\">%s</td><td class=\"short\">%s</td><td "
                "class=\"short\">%s</td><td class=\"short\">%s</td><td>%s</td></tr>\n",
                html_text(library->name), html_text(library->version), html_text(library->rule),
                html_text(library->owners.count ? library->owners.items[0]->name : ""),
                html_text(library->path));
    fputs(libraries.count ? "</table>\n" : "", out);
}

void write_html(FILE *out, const struct report *report)
{
    const char *verdict = verdict_of(report);
    write_html_head(out, format("cudatrace: %s", verdict));
    fprintf(out, "<h1>cudatrace verdict: <span class=\"%s\">%s</span></h1><p>%s</p>\n", verdict,
            verdict, html_text(verdict_text(report)));
    LIST(const struct stack) drawn = {0};
    EACH (finding, report->findings) {
        write_finding(out, finding);
        if (finding->stack && finding->severity > SEVERITY_NOTE &&
            drawn.count < MOST_STACKS_DRAWN && !CONTAINS(drawn, finding->stack))
            PUSH(drawn, finding->stack);
    }
    const struct stack *fullest = NULL;
    EACH (stack, report->snapshot->stacks)
        fullest = !fullest || stack->libraries.count > fullest->libraries.count ? stack : fullest;
    if (!drawn.count && fullest)
        PUSH(drawn, fullest);
    EACH (stack, drawn)
        write_html_graph(out, report, stack);
    write_tables(out, report);
    EACH (stack, drawn)
        write_loads(out, stack);
    string_list log = split(report->snapshot->log, "\n");
    fputs(log.count ? "<h2>The program's output</h2><pre>" : "", out);
    EACH (line, log)
        fprintf(out, "%s\n", html_text(replace_all(line, "\t", "    ")));
    fputs(log.count ? "</pre></body></html>\n" : "</body></html>\n", out);
}
