/* Reads a trace file line by line, and skips the lines that are damaged. */
#pragma once

#include "base/files.h"
#include "trace/processes.h"

/* Returns NULL, with the reason in `error`, if the content is not a trace that can be read. */
struct trace *trace_parse(struct bytes content, const char **error);
/* Reads from `offset`, which must be the start of a record. Ends the command on failure. */
struct trace *trace_read(const char *path, size_t offset) NONNULL_RESULT;
/* The same, but on failure returns NULL, with the reason in `error`. */
struct trace *trace_try_reading(const char *path, size_t offset, const char **error);
bool looks_like_trace(struct bytes content);
