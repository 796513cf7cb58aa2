/* Writes the output of `cudatrace diff`, in each format. */
#pragma once

#include "render/report.h"

void write_diff(FILE *out, const struct report *good, const struct report *bad,
                enum report_format format);
