#ifndef BUNDLE_EXCERPT_H
#define BUNDLE_EXCERPT_H

#include "model/snapshot.h"

/* A copy that has, of what the programs printed, only the lines that findings rest on, and just the
 * type of an error that none explains. It gives the same findings. */
struct snapshot *with_excerpts(const struct snapshot *snapshot) NONNULL_RESULT;

#endif
