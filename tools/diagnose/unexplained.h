/* Writes the findings that no rule matched, such as those from a message in a log. */
#pragma once

#include "model/finding.h"

/* Says what happened, then the one suspected cause's fix, or how to decide between several. */
void explain_without_rule(struct finding *finding, const struct symptom *first);
/* Adds the advice of a message that has a workaround and that joined another symptom's finding. */
void offer_workaround(struct finding *finding);
