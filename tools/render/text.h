/* The parts of the report for a terminal. */
#ifndef RENDER_TEXT_H
#define RENDER_TEXT_H

#include "render/report.h"
#include "render/wrap.h"

const char *painted(const char *text, const char *colour, bool in_colour) NONNULL_RESULT;
const char *colour_of(enum severity severity) NONNULL_RESULT;
/* The reader of a pasted log has its error, and the findings quote what counts. */
bool shows_failure(const struct report *report);

/* A line a family, under a heading for each directory. */
void write_folded_libraries(FILE *out, const struct report *report);
/* For --verbose. */
void write_all_libraries(FILE *out, const struct report *report);
void write_searches(FILE *out, const struct report *report);
/* The first with its evidence, and the others with their fix alone, unless the report is verbose.
 */
void write_findings(FILE *out, const struct report *report, bool in_colour);

#endif
