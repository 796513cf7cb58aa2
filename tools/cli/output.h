#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include "cli/options.h"

/* Ends the command now, before any long work, if --output cannot be written or names an input. */
void check_output(const struct options *options);
FILE *open_output(const struct options *options, FILE *usual) NONNULL_RESULT;
/* False, after saying so, if anything was lost. */
bool close_output(const struct options *options, FILE *out);
bool write_report(const struct options *options, const struct report *report, FILE *usual);
/* True if the verdict is ok, or would be but for the findings that --ignore names. Marks those. */
bool passes_strictly(const struct options *options, const struct report *report);
/* Writes to stdout, and returns the exit status. */
int conclude_with(const struct options *options, const struct report *report);
/* Diagnoses first. */
int conclude(const struct options *options, const struct snapshot *snapshot);

#endif
