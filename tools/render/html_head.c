/* The head and style of every HTML page, and the escaping of its text. */
#include "render/report.h"

static const char *const style[] = {
    ":root{color-scheme:light dark;--bg:#fff;--fg:#1c2128;--dim:#59636e;--line:#d1d9e0;",
    "--card:#f6f8fa;--error:#c21f2e;--warning:#8a5d00;--note:#0b62c4;--ok:#1a7436}",
    "@media(prefers-color-scheme:dark){:root{--bg:#0f1319;--fg:#e4eaf0;--dim:#98a2ae;",
    "--line:#39414b;--card:#181e26;--error:#ff7f78;--warning:#e0b14a;--note:#72b4ff;--ok:#56d070}}",
    "body{font:15px/1.5 system-ui,sans-serif;background:var(--bg);color:var(--fg);",
    "max-width:76rem;margin:1.5rem auto;padding:0 1rem}",
    "h1{font-size:1.5rem;margin:0}",
    "h2{font-size:1.15rem;margin:1.8rem 0 .4rem}",
    "h3{font-size:1rem;margin:0 0 .5rem}",
    "p{margin:.4rem 0}",
    "pre,td,summary,svg text{font:13px/1.5 ui-monospace,monospace}",
    "li{margin:.4rem 0}",
    "li,td,p,h2,h3,pre,summary{overflow-wrap:anywhere}",
    "td,pre{white-space:pre-wrap}",
    "pre{background:var(--bg);border:1px solid var(--line);border-radius:6px;padding:.5rem;",
    "margin:.3rem 0}",
    "pre.command{user-select:all}",
    "table{border-collapse:collapse}",
    "th,td{text-align:left;vertical-align:top;padding:.1rem 1rem .1rem 0}",
    "th{color:var(--dim);font-weight:500;font-size:13px;white-space:nowrap}",
    "td.short{white-space:nowrap}",
    "article{background:var(--card);border-left:4px solid;border-radius:6px;padding:.8rem 1rem;",
    "margin:1rem 0}",
    "article>*{color:var(--fg)}",
    "article p{margin:.6rem 0 0}",
    ".error,.failed{color:var(--error)}",
    ".warning,.degraded,.unknown{color:var(--warning)}",
    ".note{color:var(--note)}",
    ".ok,.passed,.resolved{color:var(--ok)}",
    ".dim,.skipped,article .dim{color:var(--dim);font-size:13px}",
    "summary{cursor:pointer}",
    "details table,details details{margin:.1rem 0 .1rem 1.5rem}",
    ".wide{overflow-x:auto}",
    ".wide td:last-child{min-width:20rem}",
    "svg rect{fill:var(--card);stroke:var(--line)}",
    "svg text{fill:var(--fg);font-size:12px}",
    "svg tspan{fill:var(--dim)}",
    "svg path{fill:none;stroke:var(--dim);opacity:.6}",
    "svg .cuda rect{stroke:var(--note)}",
    "svg .faulty rect,svg path.faulty{stroke:var(--error);stroke-width:2;opacity:1}",
    "svg .faulty text,svg .faulty tspan{fill:var(--error)}",
    "svg .absent rect{stroke-dasharray:4 3}",
};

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
    fputs("<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" "
          "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
          "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n",
          out);
    fprintf(out, "<title>%s</title><style>\n", html_text(title));
    EACH_ROW (line, style)
        fprintf(out, "%s\n", *line);
    fputs("</style></head><body>\n", out);
}
