/* Merges the package fixes for one environment into one command, so that none undoes another. */
#pragma once

#include "model/finding.h"

void merge_package_fixes(finding_list findings);
