/* Diagnosis is a pure function of the snapshot. */
#ifndef DIAGNOSE_DIAGNOSE_H
#define DIAGNOSE_DIAGNOSE_H

#include "model/finding.h"

/* One finding a cause, the likeliest cause of the failure first, with the fixes that were proved.
 */
finding_list diagnose(const struct snapshot *snapshot);
/* One stack's, with their proposals still to be tried. */
finding_list diagnose_group(const struct snapshot *snapshot, struct process_group *group);
const struct proof *proof_of(const struct finding *finding, const struct proposal *proposal);
/* The failed loads that no finding is about. */
string_list harmless_misses(const struct snapshot *snapshot, const struct process_group *group);

#endif
