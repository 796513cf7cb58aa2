/* Writes a command's output where the options say, and turns a report into an exit status. */
#pragma once

#include "cli/options.h"
#include "render/wrap.h"

/* Ends the command now, before any long work, if --output cannot be written or names an input. */
void check_output(const struct options *options);
/* The file that --output names, or else `usual`. */
FILE *open_output(const struct options *options, FILE *usual) NONNULL_RESULT;
/* These two print a message and return false if any output was lost. */
bool close_output(const struct options *options, FILE *out);
bool write_report(const struct options *options, struct report *report, FILE *usual);
/* Sets `is_ignored` in the findings that --ignore names. */
void mark_ignored(const struct options *options, finding_list findings);
/* Writes the report, to standard output by default, and returns the command's exit status. */
int finish_with_report(const struct options *options, struct report *report);
bool wants_colour(FILE *out);
