/* The command's own writes to a trace. */
#pragma once

#include "base/json.h"

/* Appends what the shim has left in /tmp, for a trace that is slow to write to. */
void move_pending_records(const char *trace_path);
/* Creates the trace if need be. It takes the reference to `fields`. */
void append_record(const char *path, const char *event, json_t *fields);
