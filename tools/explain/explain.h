/* Findings from a pasted log, as far as its text allows. */
#ifndef EXPLAIN_EXPLAIN_H
#define EXPLAIN_EXPLAIN_H

#include "base/files.h"
#include "model/finding.h"

/* Plain UTF-8 lines from a log in any encoding, with colours, quoting and JSON escapes removed. */
const char *normalize_log(struct bytes log) NONNULL_RESULT;
finding_list explain_text(const char *text);

#endif
