/* Diagnosis is a function of the snapshot alone: symptoms, their impact, rules, then ranking. */
#pragma once

#include "model/finding.h"

/* One finding for each cause, with the likeliest cause of the failure first. */
finding_list diagnose(const struct snapshot *snapshot);
/* The same, but a cause has a finding in each process group that shows it. */
finding_list diagnose_each_group(const struct snapshot *snapshot);
/* The names of the failed loads that no finding is about. */
string_list harmless_misses(const struct snapshot *snapshot);
