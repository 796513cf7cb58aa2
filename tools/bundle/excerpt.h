/* Cuts a snapshot's program output down to what a bundle needs. */
#pragma once

#include "model/snapshot.h"

/* A copy that keeps only the lines of output that findings quote. Of an error that no finding
 * explains, it keeps only the type. The copy gives the same findings. */
struct snapshot *with_excerpts(const struct snapshot *snapshot) NONNULL_RESULT;
