/* Text that a process wrote to a redirected standard error may have been hidden on purpose. It is
 * evidence like any other, but a report quotes only the messages in it that we recognise. */
#pragma once

#include "model/symptom.h"

/* True if the line went where the user may not have seen it, and no process printed it again. */
bool is_hidden(const struct snapshot *snapshot, const struct process_group *group,
               const char *line);
/* Cuts the symptom's quote down to what may be shown. */
void limit_quote(const struct snapshot *snapshot, struct symptom *symptom);
/* The error's main line, or what may be shown of it. */
const char *quotable_error(const struct snapshot *snapshot, const struct process_group *group,
                           const struct failure *failure) NONNULL_RESULT;
