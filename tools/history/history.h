/* Remembers how a command last worked with CUDA, and finds what has changed when it no longer does.
 */
#pragma once

#include "model/finding.h"
#include "system/root.h"

/* Saves a record if the run succeeded with CUDA. Its variables must be known: `outer_variables`. */
void remember_good_run(struct root *root, const char *trace_path, const struct snapshot *snapshot,
                       finding_list findings);
/* NULL for a run without a fault, or if nothing is known. */
struct history *history_of_run(struct root *root, const char *trace_path,
                               const struct snapshot *snapshot, finding_list findings);
#define CLEAR_PAUSE 1000000L /* in microseconds */

/* The packages that were installed last, the latest first; none unless a pause of more than
 * `shortest_pause` microseconds came before them. */
installed_list latest_installs(installed_list all, long shortest_pause);
/* False for a scheduler's variable, and for one that may hold a credential. */
bool may_record_or_change(const struct variable *variable);
