/* The table that `triage` prints: a row for each input, grouped by cause. */
#pragma once

#include "render/report.h"

/* The row for an input that was diagnosed, and for one that could not be read. */
json_t *triage_row(const char *input, const struct report *report);
json_t *unreadable_row(const char *input, const char *error);
/* `rows` is an array of those, which this releases. */
void write_triage(FILE *out, json_t *rows, enum report_format format);
