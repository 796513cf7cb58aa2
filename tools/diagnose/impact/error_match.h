/* An error needs a link to the failure. Where the failure was heard, this overrules the order of
 * events. */
#ifndef DIAGNOSE_IMPACT_ERROR_MATCH_H
#define DIAGNOSE_IMPACT_ERROR_MATCH_H

#include "model/symptom.h"
#include "query/run_errors.h"

/* Sets the link of each symptom that the trace shows, and raises or lowers its fate to match. */
void link_to_failures(const struct run_errors *errors, symptom_list symptoms);
/* The program got the library or ran the tool after all. */
bool was_made_good(const struct symptom *symptom);

#endif
