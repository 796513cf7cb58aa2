/* Turns each fault of a failed load into a symptom. */
#ifndef DIAGNOSE_SYMPTOMS_FROM_LOADS_H
#define DIAGNOSE_SYMPTOMS_FROM_LOADS_H

#include "diagnose/symptoms/group_symptoms.h"

void add_failed_loads(struct group_symptoms *found);

#endif
