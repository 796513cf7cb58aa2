/* The parts of the report for a terminal. */
#pragma once

#include "render/facts.h"
#include "render/wrap.h"

const char *painted(const char *text, const char *colour, bool in_colour) NONNULL_RESULT;
const char *colour_of(enum severity severity) NONNULL_RESULT;
/* True if the program's error gets a paragraph. A pasted log's does not, if findings quote it. */
bool shows_programs_error(const struct report *report);

/* A line for each family of CUDA libraries, under a heading for each directory. */
void write_folded_libraries(FILE *out, const struct report *report);
/* For --verbose. */
void write_all_libraries(FILE *out, const struct report *report);
void write_searches(FILE *out, const struct report *report);
void write_finding_text(FILE *out, const struct finding *finding, bool is_verbose, bool in_colour);
void write_headline_and_fix(FILE *out, const struct finding *finding, bool in_colour);
/* Without --verbose, the first finding has its main evidence, and the others only a fix. */
void write_findings(FILE *out, const struct report *report, bool in_colour);
