/* Turns each fault of a failed load into a symptom. */
#pragma once

#include "diagnose/symptoms/group_symptoms.h"

void add_failed_loads(struct group_symptoms *found);
