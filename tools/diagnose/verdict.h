#ifndef DIAGNOSE_VERDICT_H
#define DIAGNOSE_VERDICT_H

#include "model/finding.h"
#include "model/verdict.h"

struct verdict decide_verdict(const struct snapshot *snapshot, finding_list findings);
/* False if a step failed, or if there were steps and none launched a kernel. */
bool verification_passed(const struct snapshot *snapshot);

#endif
