/* Under `doctor`, a framework that did not reach the GPU always has a finding that says why. */
#pragma once

#include "model/finding.h"

/* Notes the run in the first finding that accounts for it, or else adds one about `group`. */
void explain_framework_run(const struct framework_run *run, struct process_group *group,
                           finding_list *findings);
