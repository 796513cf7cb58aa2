/* Writes the output of `cudatrace diff`, in each format. */
#ifndef RENDER_DIFF_H
#define RENDER_DIFF_H

#include "render/report.h"

void write_diff(FILE *out, const struct report *good, const struct report *bad,
                enum report_format format);

#endif
