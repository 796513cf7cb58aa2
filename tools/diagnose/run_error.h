/* The error that a report quotes, and whose it is. */
#ifndef DIAGNOSE_RUN_ERROR_H
#define DIAGNOSE_RUN_ERROR_H

#include "model/finding.h"
#include "model/verdict.h"

struct run_error run_error_of(const struct snapshot *snapshot, finding_list findings);

#endif
