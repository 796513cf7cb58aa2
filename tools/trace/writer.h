/* The command's own writes to a trace. */
#pragma once

#include "base/json.h"

/* Appends the records that the shim has left in a pending file or a batch (see trace.h). */
void move_pending_records(const char *trace_path);
/* Creates the trace if need be. It takes the reference to `fields`. */
void append_record(const char *path, const char *event, json_t *fields);
