/* The error that a report quotes, and whose it is. */
#pragma once

#include "model/finding.h"
#include "model/verdict.h"

struct quoted_error error_to_quote(const struct snapshot *snapshot, finding_list findings);
