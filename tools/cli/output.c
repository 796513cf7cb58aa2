#include "cli/output.h"

#include "base/progress.h"
#include "cli/pipeline.h"
#include "diagnose/blind_spots.h"
#include "diagnose/verdict.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static bool has_output_file(const struct options *options)
{
    return options->output && !equal(options->output, "-");
}

void check_output(const struct options *options)
{
    if (!has_output_file(options))
        return;
    EACH (operand, options->operands)
        if (same_file(&this_machine, operand, options->output) &&
            !starts_with(options->output, "/dev/"))
            fail("--output %s would overwrite an input", options->output);
    if (same_file(&this_machine, options->log, options->output))
        fail("--output %s would overwrite the log", options->output);
    if (is_directory(&this_machine, options->output))
        fail("cannot write %s: it is a directory", options->output);
    if (access(path_exists(&this_machine, options->output) ? options->output
                                                           : directory_of(options->output),
               W_OK) != 0)
        fail("cannot write %s: %s", options->output, strerror(errno));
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

bool write_report(const struct options *options, const struct report *report, FILE *usual)
{
    FILE *out = open_output(options, usual);
    struct report shown = *report;
    shown.is_verbose = options->is_verbose;
    const char *no_colour = getenv("NO_COLOR");
    if (options->format == FORMAT_JSON) {
        fputs(json_line(report_to_json(&shown), JSON_INDENT(1) | JSON_REAL_PRECISION(6)), out);
    } else if (options->format == FORMAT_MARKDOWN) {
        write_markdown(out, &shown);
    } else if (options->format == FORMAT_HTML) {
        write_html(out, &shown);
    } else {
        write_text(out, &shown,
                   isatty(fileno(out)) && !(no_colour && *no_colour) &&
                       !equal(getenv("TERM"), "dumb"));
    }
    return close_output(options, out);
}

static bool is_named_by(const struct finding *finding, const char *ignored)
{
    const char *library = after(ignored, ":");
    string_list names = finding->libraries;
    if (!equal(until(ignored, ":"), code_of(finding)))
        return false;
    return !library || equal(library, finding->library) ||
           ANY(name, names,
               equal(library, name) || equal(library, library_stem(name)) ||
                   equal(library, format("%s.so", library_stem(name))));
}

/* Marks those that --ignore names, and returns the rest. */
static finding_list not_ignored(const struct options *options, finding_list findings)
{
    finding_list counted = {0};
    EACH (finding, findings) {
        finding->is_ignored = ANY(ignored, options->ignored, is_named_by(finding, ignored));
        if (!finding->is_ignored)
            PUSH(counted, finding);
    }
    return counted;
}

bool passes_strictly(const struct options *options, const struct report *report)
{
    finding_list counted = not_ignored(options, report->findings);
    return worst_severity(counted) < SEVERITY_WARNING && !blind_spot_of(report->snapshot) &&
           report->verdict.kind != VERDICT_UNKNOWN && report->verdict.kind != VERDICT_PROGRAM_ERROR;
}

int conclude_with(const struct options *options, const struct report *report)
{
    enum severity worst = worst_severity(not_ignored(options, report->findings));
    if (!write_report(options, report, stdout))
        return 2;
    bool is_all_ignored =
        ANY(finding, report->findings, finding->is_ignored && finding->severity > SEVERITY_NOTE) &&
        worst <= SEVERITY_NOTE;
    return worst == SEVERITY_ERROR || (options->strict && !passes_strictly(options, report)) ||
           (!verification_passed(report->snapshot) && !is_all_ignored);
}

int conclude(const struct options *options, const struct snapshot *snapshot)
{
    return conclude_with(options, report_on(snapshot));
}
