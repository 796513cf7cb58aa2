/* Decides a report's verdict, and whether the command fails because of it. */
#pragma once

#include "model/finding.h"
#include "model/snapshot.h"
#include "model/verdict.h"

struct verdict decide_verdict(const struct snapshot *snapshot, finding_list findings);
/* For --strict: the verdict is ok, or would be without the findings that are marked as ignored. */
bool passes_strictly(const struct verdict *verdict, finding_list findings);
/* Without --strict: apart from those findings, there is no error or failed verification. */
bool passes(const struct verdict *verdict, finding_list findings);

/* The finding that kept a framework from the GPU under `doctor`; NULL if it got there. */
const struct finding *finding_for_run(finding_list findings, const struct framework_run *run);
/* "on the GPU", or "on the CPU, because of CODE". */
const char *where_it_computed(finding_list findings,
                              const struct framework_run *run) NONNULL_RESULT;

/* What went unseen, and how to see it; NULL if nothing that matters did. */
const char *blind_spot_of(const struct snapshot *snapshot);

struct quoted_error error_to_quote(const struct snapshot *snapshot, finding_list findings);
