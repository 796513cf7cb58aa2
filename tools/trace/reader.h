/* Reads a trace file line by line, and skips the lines that are damaged. */
#pragma once

#include "base/files.h"
#include "trace/processes.h"

struct trace *trace_parse(struct bytes content) NONNULL_RESULT;
/* Reads from `offset`, which must be the start of a record. */
struct trace *trace_try_reading(const char *path, size_t offset) NONNULL_RESULT;
/* The same, but ends the command if the trace has an `error`. */
struct trace *trace_read(const char *path, size_t offset) NONNULL_RESULT;
bool looks_like_trace(struct bytes content);
