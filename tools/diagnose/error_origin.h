/* The error that a report quotes, and whose it is. */
#ifndef DIAGNOSE_ERROR_ORIGIN_H
#define DIAGNOSE_ERROR_ORIGIN_H

#include "model/finding.h"
#include "model/verdict.h"

struct quoted_error error_to_quote(const struct snapshot *snapshot, finding_list findings);

#endif
