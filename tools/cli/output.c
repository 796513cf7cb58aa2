#include "cli/output.h"

#include "base/progress.h"
#include "render/wrap.h"
#include "system/root.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static bool has_output_file(const struct options *options)
{
    return options->output && !equal(options->output, "-");
}

void check_output(const struct options *options)
{
    const char *path = options->output;
    if (!has_output_file(options))
        return;
    if (!starts_with(path, "/dev/") &&
        ANY(operand, options->operands, same_file(&this_machine, operand, path)))
        fail("--output %s would overwrite an input", path);
    if (same_file(&this_machine, options->log, path))
        fail("--output %s would overwrite the log", path);
    if (is_directory(&this_machine, path))
        fail("cannot write %s: it is a directory", path);
    if (access(path_exists(&this_machine, path) ? path : directory_of(path), W_OK) != 0)
        fail("cannot write %s: %s", path, strerror(errno));
}

FILE *open_output(const struct options *options, FILE *usual)
{
    progress_end();
    if (has_output_file(options))
        usual = fopen(options->output, "we");
    else if (options->output)
        usual = stdout;
    else if (usual == stderr) /* buffered, so that the reports of several ranks do not interleave */
        usual = fdopen(dup(STDERR_FILENO), "w");
    if (!usual)
        fail("cannot write %s: %s", or_else(options->output, "the report"), strerror(errno));
    setvbuf(usual, arena_allocate(1 << 16), _IOFBF, 1 << 16);
    return usual;
}

bool close_output(const struct options *options, FILE *out)
{
    bool is_whole = fflush(out) == 0 && !ferror(out);
    if (out != stdout)
        is_whole &= fclose(out) == 0;
    if (!is_whole)
        fprintf(stderr, "cudatrace: cannot write %s: %s\n",
                printable(or_else(options->output, "the report")), strerror(errno));
    return is_whole;
}

bool wants_colour(FILE *out)
{
    return isatty(fileno(out)) && !*or_else(getenv("NO_COLOR"), "") &&
           !equal(getenv("TERM"), "dumb");
}

bool write_report(const struct options *options, struct report *report, FILE *usual)
{
    FILE *out = open_output(options, usual);
    report->is_verbose = options->is_verbose;
    set_line_width(options->format == FORMAT_TEXT ? columns_of(out) : 0);
    if (options->format == FORMAT_JSON)
        fputs(json_line(report_to_json(report), JSON_INDENT(1) | JSON_REAL_PRECISION(6)), out);
    else if (options->format == FORMAT_MARKDOWN)
        write_markdown(out, report);
    else if (options->format == FORMAT_HTML)
        write_html(out, report);
    else
        write_text(out, report, wants_colour(out));
    return close_output(options, out);
}

/* `ignored` is a value of --ignore: CODE or CODE:LIBRARY. */
static bool is_named_by(const struct finding *finding, const char *ignored)
{
    const char *library = after(ignored, ":");
    if (!equal(until(ignored, ":"), code_of(finding)))
        return false;
    return !library || equal(library, finding->library) ||
           ANY(name, finding->libraries,
               equal(library, name) || equal(library, library_stem(name)) ||
                   equal(library, format("%s.so", library_stem(name))));
}

void mark_ignored(const struct options *options, finding_list findings)
{
    EACH (finding, findings)
        finding->is_ignored = ANY(ignored, options->ignored, is_named_by(finding, ignored));
}

int finish_with_report(const struct options *options, struct report *report)
{
    mark_ignored(options, report->findings);
    if (!write_report(options, report, stdout))
        return 2;
    if (options->strict && !passes_strictly(&report->verdict, report->findings))
        return 1;
    return passes(&report->verdict, report->findings) ? 0 : 1;
}
