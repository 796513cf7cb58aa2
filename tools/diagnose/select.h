/* Gives each symptom to the cause that explains it best, or else leaves it unexplained. */
#pragma once

#include "model/finding.h"

/* Adds the findings for the symptoms of one process group. A message may instead join one of the
 * `findings` that another group already has. */
void select_causes(symptom_list symptoms, finding_list *findings);

/* Says what happened, then the one suspected cause's fix, or how to decide between several. */
void explain_without_rule(struct finding *finding, const struct symptom *first);
/* Adds the advice of a message that has a workaround and that joined another symptom's finding. */
void offer_workaround(struct finding *finding);

/* Notes the run in the first finding that accounts for it, or else adds one about `group`. */
void explain_framework_run(const struct framework_run *run, struct process_group *group,
                           finding_list *findings);
/* For an undecided finding: what each of the rules that tied would have said by itself. */
finding_list findings_for_candidates(const struct finding *undecided);
