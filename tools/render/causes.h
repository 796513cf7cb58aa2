/* Prints the table of causes, for `cudatrace explain`. */
#ifndef RENDER_CAUSES_H
#define RENDER_CAUSES_H

#include "render/report.h"

void write_cause(FILE *out, const struct cause_row *cause, enum report_format format);
/* Writes all of docs/diagnoses.md. */
void write_causes_page(FILE *out);

#endif
