/* What the fuzzers share. Each one resets the arena after every input. */
#pragma once

#include "base/files.h"
#include "model/finding.h"

#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Writes the report in all four formats, and aborts if the JSON cannot be written. */
void render(const struct snapshot *snapshot, finding_list findings);

/* Unlike assert, never compiled out. */
#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : (fprintf(stderr, "not true: %s\n", #condition), abort()))
