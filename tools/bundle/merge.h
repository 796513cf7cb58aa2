/* Merges the snapshots of a job into one, in which identical process groups become one. */
#pragma once

#include "base/map.h"
#include "model/snapshot.h"

struct merger {
    struct snapshot *merged;
    struct map groups, ranks;
};

/* With `is_rerun_possible`, a snapshot whose ranks have all been added already is left out. */
void merge_snapshot(struct merger *merger, struct snapshot *snapshot, bool is_rerun_possible);
/* True if the snapshot has other ranks of the job that was merged so far, or is the first. */
bool belongs_to_job(const struct merger *merger, const struct snapshot *snapshot);
