/* `cudatrace explain` diagnoses a pasted log, or describes a cause. */
#include "cli/output.h"
#include "cli/pipeline.h"
#include "collect/read_log.h"
#include "log/paste/paste.h"

int explain_command(const struct options *options)
{
    const char *operand = or_else(FIRST(options->operands), "-");
    if (options->operands.count > 1)
        fail("explain takes one log or one code");
    enum cause cause = cause_with_code(operand);
    if (!options->list && !cause) {
        if (!equal(operand, "-") && !path_exists(&this_machine, operand) && !strpbrk(operand, "./"))
            fail("'%s' is neither a file nor a code%s", operand,
                 suggestion(operand, known_codes()));
        return finish_with_report(options, report_on(snapshot_of_paste(read_log(operand, NULL))));
    }
    FILE *out = open_output(options, stdout);
    if (cause)
        write_cause(out, &causes[cause], options->format);
    else
        write_causes_page(out);
    return close_output(options, out) ? 0 : 2;
}
