/* Which disagreements between packages bear on a process, and which symptoms they account for. */
#ifndef DIAGNOSE_SYMPTOMS_FROM_PACKAGES_H
#define DIAGNOSE_SYMPTOMS_FROM_PACKAGES_H

#include "model/symptom.h"

/* The group's symptoms begin at `first`. `quiet_fate` is that of a fault which fails no load. */
void add_conflicts(struct process_group *group, enum impact_level quiet_fate,
                   symptom_list *symptoms, size_t first);
/* NULL if the need is met, or is not one that decides what CUDA does. */
const struct conflict *conflict_in(const struct process_group *group,
                                   const struct dependency *need);
/* The line of the error that shows the conflict, or NULL. */
const char *line_with_conflict(const struct conflict *conflict, const struct failure *failure);
/* The installed version is below the one that is needed. */
bool is_behind(const struct dependency *need);

#endif
