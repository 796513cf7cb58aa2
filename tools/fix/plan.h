/* From proposals and their proofs to the fixes that a report shows. Opens no file. */
#pragma once

#include "model/finding.h"

/* Adds to each finding's fixes the first of its proposals that may be offered. */
finding_list plan_fixes(finding_list findings);
/* The last step of plan_fixes: gives the findings of one environment one package command. */
void merge_package_fixes(finding_list findings);
