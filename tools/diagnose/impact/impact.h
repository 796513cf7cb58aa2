/* Decides how much a symptom mattered. The other files here supply the evidence. */
#pragma once

#include "model/symptom.h"

#define IMPACT(level, reason) ((struct impact){IMPACT_##level, reason})

/* Depends only on the symptom and on the evidence that it has so far. */
struct impact decide_impact(const struct symptom *symptom);
/* Stores that decision in the symptom, once its evidence is complete. */
void set_impact(struct symptom *symptom);
