/* What a report says about the use of the GPU, the processes' waits and their stacks. */
#pragma once

#include "render/facts.h"
#include "render/history.h"

/* Adds a row for the use of the GPU, and one for each wait that is no finding. */
void add_activity_facts(fact_list *facts, const struct snapshot *snapshot);
/* Threads with the same stack are shown once. Unless `is_whole`, only a crash and each process's
 * main thread are, with their innermost frames. */
struct section section_of_stacks(const struct snapshot *snapshot, bool is_whole);
/* Adds `gpu_use`, `waits` and `stacks`. */
void add_activity_to_json(json_t *json, const struct snapshot *snapshot);
