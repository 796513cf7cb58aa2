/* Decides how much a symptom mattered. The other files here supply the evidence. */
#pragma once

#include "model/symptom.h"
#include "query/run_errors.h"

#define IMPACT(level, reason) ((struct impact){IMPACT_##level, reason})

/* Depends only on the symptom and on the evidence that it has so far. */
struct impact decide_impact(const struct symptom *symptom);
/* Stores that decision in the symptom, once its evidence is complete. */
void set_impact(struct symptom *symptom);

/* Sets each symptom's `error_match`, and its quote to the line of the error that matched. */
void match_symptoms_to_errors(const struct run_errors *errors, symptom_list symptoms);
/* True if the program got the missing library, or ran the missing tool, after all. */
bool was_found_later(const struct symptom *symptom);
