/* Looks at the processes of a trace that are still running. */
#pragma once

#include "trace/processes.h"

/* Returns the trace as it then is, with each running process's wait and contexts, and with
 * `may_stop` its threads' stacks. Where something seems to wait, this takes a second. */
struct trace *with_live_waits(struct trace *trace, bool may_stop) NONNULL_RESULT;
