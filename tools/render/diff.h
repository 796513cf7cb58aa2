/* What differs between a run that works and one that does not, the likeliest cause first. */
#ifndef RENDER_DIFF_H
#define RENDER_DIFF_H

#include "render/report.h"

void write_diff(FILE *out, const struct report *good, const struct report *bad,
                enum report_format format);

#endif
