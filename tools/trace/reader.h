/* Reads a trace file line by line, and skips the lines that are damaged. */
#pragma once

#include "base/files.h"
#include "trace/processes.h"

/* Returns NULL, with the reason in `error`, if the content is not a trace that can be read. */
struct trace *trace_parse(struct bytes content, const char **error);
/* Ends the command if the file cannot be read. */
struct trace *trace_read(const char *path) NONNULL_RESULT;
/* Reads only the records from `offset` on, which must be the start of one. */
struct trace *trace_read_from(const char *path, size_t offset) NONNULL_RESULT;
/* As trace_read_from(), but returns NULL, with the reason in `error`, instead of ending the
 * command. */
struct trace *trace_try_reading(const char *path, size_t offset, const char **error);
bool looks_like_trace(struct bytes content);
