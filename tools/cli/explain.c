#include "explain/explain.h"

#include "cli/output.h"
#include "knowledge/causes.h"
#include "system/root.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define LARGEST_LOG (64UL << 20)

static int describe(const struct options *options, const struct cause *cause)
{
    FILE *out = open_output(options, stdout);
    if (!cause) {
        write_causes_page(out);
    } else if (options->format == FORMAT_JSON) {
        json_dumpf(json_pack("{s:i, s:s, s:s, s:s, s:o}", "schema", 1, "code", cause->code,
                             "summary", cause->meaning, "fix", cause->fix, "wrong_advice",
                             json_from_text(cause->wrong_advice)),
                   out, JSON_INDENT(1));
        fputc('\n', out);
    } else if (options->format == FORMAT_HTML) {
        write_html_head(out, cause->code);
        fprintf(out, "<h1>%s</h1><p>%s</p><p><b>Fix:</b> %s</p></body></html>\n", cause->code,
                html_text(cause->meaning), html_text(cause->fix));
    } else if (options->format == FORMAT_MARKDOWN) {
        fprintf(out, "### `%s`\n\n%s\n\n**Fix:** %s\n", cause->code, cause->meaning, cause->fix);
    } else {
        describe_cause(out, cause);
    }
    return close_output(options, out) ? 0 : 2;
}

static struct bytes read_log(const char *path)
{
    bool is_stdin = !path || equal(path, "-");
    if (is_stdin && isatty(STDIN_FILENO))
        fputs("cudatrace: paste the log, then press Ctrl-D\n", stderr);
    if (!is_stdin && !path_exists(&this_machine, path) && !strpbrk(path, "./"))
        fail("'%s' is neither a file nor a code%s", path, suggestion(path, cause_codes()));
    /* A pipe with no writer reads as empty, and is not waited for. */
    int descriptor = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (!is_stdin && descriptor >= 0)
        fcntl(descriptor, F_SETFL, 0);
    struct bytes log =
        descriptor >= 0 ? read_descriptor(descriptor, LARGEST_LOG) : (struct bytes){0};
    if (!log.data)
        fail("cannot read %s: %s", is_stdin ? "standard input" : path,
             errno == EFBIG ? "it is larger than the limit of 64 MiB; pipe its end in with tail"
                            : strerror(errno));
    return log;
}

int explain_command(const struct options *options)
{
    const char *operand = FIRST(options->operands);
    if (options->operands.count > 1)
        fail("explain takes one log or one code");
    check_output(options);
    if (options->list || cause_coded(operand))
        return describe(options, cause_coded(operand));
    const struct report *report = report_of(NEW(struct snapshot, .source = SOURCE_LOG),
                                            explain_text(normalize_log(read_log(operand))));
    return write_report(options, report, stdout)
               ? worst_severity(report->findings) == SEVERITY_ERROR
               : 2;
}
