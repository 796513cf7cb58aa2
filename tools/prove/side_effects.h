/* What a change to LD_* would break besides the fault that it fixes. Each function returns the end
 * of a sentence, such as "would also hide the driver", or NULL if the change is harmless. */
#pragma once

#include "prove/trial.h"

#define MOST_OTHER_GROUPS 64

/* A load that would newly fail, or get another file. */
const char *harm_to_loads(const struct trial *trial);
/* Another libcuda, even where the run ended before it asked for one. */
const char *harm_to_driver(const struct trial *trial);
/* Replays up to MOST_OTHER_GROUPS of the run's other programs, and a shell. */
const char *harm_to_other_processes(const struct trial *trial, const struct snapshot *snapshot);
/* The run's other groups that would inherit the change. */
typedef LIST(const struct process_group) inheritor_list;
inheritor_list inheritors_of(const struct trial *trial, const struct snapshot *snapshot);
