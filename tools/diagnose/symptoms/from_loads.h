/* Turns a load that failed into a symptom. */
#ifndef DIAGNOSE_SYMPTOMS_FROM_LOADS_H
#define DIAGNOSE_SYMPTOMS_FROM_LOADS_H

#include "base/map.h"
#include "model/symptom.h"

/* `failed_files` gains the paths of the files that the symptom speaks for. */
void add_failed_load(struct process_group *group, const struct fault *fault,
                     enum impact_level impact, symptom_list *symptoms, struct map *failed_files);

#endif
