/* What differs between a run that works and one that does not, the likeliest cause first. */
#ifndef REPORT_DIFF_H
#define REPORT_DIFF_H

#include "report/report.h"

void write_diff(FILE *out, const struct report *good, const struct report *bad,
                enum report_format format);

#endif
