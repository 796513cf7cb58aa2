/* Reads a trace file line by line, whatever damage it has. */
#ifndef TRACE_READER_H
#define TRACE_READER_H

#include "base/files.h"
#include "trace/processes.h"

/* NULL, with the reason in `error`, if it is no trace. A cut-off last line is left out. */
struct trace *trace_parse(struct bytes content, const char **error);
/* Ends the command if the file cannot be read. */
struct trace *trace_read(const char *path) NONNULL_RESULT;
/* Only the records from that offset on, which must be the start of one. */
struct trace *trace_read_from(const char *path, size_t offset) NONNULL_RESULT;
/* The same, but NULL, with the reason in `error`, if it cannot be read. */
struct trace *trace_try_reading(const char *path, size_t offset, const char **error);
bool looks_like_trace(struct bytes content);

#endif
