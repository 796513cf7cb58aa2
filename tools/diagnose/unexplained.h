#ifndef DIAGNOSE_UNEXPLAINED_H
#define DIAGNOSE_UNEXPLAINED_H

#include "model/finding.h"

/* Words a finding that no rule stands behind: what happened, and then its one suspect's fix, or how
 * to tell several apart. */
void explain_without_rule(struct finding *finding, const struct symptom *first);
/* From a message that joined the finding of another symptom. */
void offer_workaround(struct finding *finding);

#endif
