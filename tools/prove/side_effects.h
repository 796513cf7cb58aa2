/* A change to the search path may bring in another libcuda, even where the run ended before it
 * asked for one. These say what that would do, as the end of a sentence; NULL if nothing bad. */
#ifndef PROVE_SIDE_EFFECTS_H
#define PROVE_SIDE_EFFECTS_H

#include "model/finding.h"
#include "system/root.h"

/* By the files alone. `before` and `after` are trials of the finding's group. */
const char *harm_to_driver(struct root *root, const struct finding *finding,
                           const struct process_group *before, const struct process_group *after);
/* Starts the driver in a probe, if the change moves any of its files. */
const char *why_driver_would_not_start(struct root *root, const struct process_group *before,
                                       const struct process_group *after);

#endif
