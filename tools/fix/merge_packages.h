/* Merges the package fixes for one environment into one command, so that none undoes another. */
#ifndef FIX_MERGE_PACKAGES_H
#define FIX_MERGE_PACKAGES_H

#include "model/finding.h"

void merge_package_fixes(finding_list findings);

#endif
