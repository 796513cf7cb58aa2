/* Prints the table of causes, for `cudatrace explain`. */
#pragma once

#include "render/report.h"

void write_cause(FILE *out, const struct cause_row *cause, enum report_format format);
/* Writes all of docs/diagnoses.md. */
void write_causes_page(FILE *out);
