/* Gives each symptom to the cause that explains it best. */
#pragma once

#include "model/finding.h"

/* Adds the findings for the symptoms of one process group. A message may instead join one of the
 * `findings` that another group already has. */
void select_causes(symptom_list symptoms, finding_list *findings);
