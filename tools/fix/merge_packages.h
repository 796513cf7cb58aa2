/* One command for all the findings in an environment, so that no fix undoes another. */
#ifndef FIX_MERGE_PACKAGES_H
#define FIX_MERGE_PACKAGES_H

#include "model/finding.h"

void merge_package_fixes(finding_list findings);

#endif
