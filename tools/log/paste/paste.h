/* Makes a snapshot of a pasted ticket or log, so that the rules for a live machine apply to it. */
#pragma once

#include "model/snapshot.h"

struct snapshot *snapshot_of_paste(const char *text) NONNULL_RESULT;
/* For a log that is attached to a trace: the trace's machine, and what the log adds to it. `traced`
 * may be NULL. */
struct process_group *group_of_attached_log(const char *log,
                                            const struct process_group *traced) NONNULL_RESULT;
/* The part of the snapshot's log in which to look for its error; NULL if it has no log. */
const char *output_in_log(const struct snapshot *snapshot);
