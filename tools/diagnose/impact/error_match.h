/* Compares the symptoms of a trace with the error that the run failed with. */
#pragma once

#include "query/run_errors.h"

/* Sets each symptom's `error_match`, and its quote to the line of the error that matched. */
void match_symptoms_to_errors(const struct run_errors *errors, symptom_list symptoms);
/* True if the program got the missing library, or ran the missing tool, after all. */
bool was_found_later(const struct symptom *symptom);
