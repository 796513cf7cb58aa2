/* Snapshots on disk: saved beside a trace, or inside a bundle. */
#pragma once

#include "base/files.h"
#include "model/schema.h"

#define BUNDLE_FORMAT_KEY "cudatrace_bundle"

/* Writes the snapshot to a new file beside `path`, for the caller to rename. Returns that file;
 * NULL on an error, or if it would be larger than `limit`. */
const char *write_draft(const struct snapshot *snapshot, const char *path, size_t limit);
/* Saves the snapshot as TRACE.snapshot. Errors are ignored, so that the report still appears. */
void save_snapshot_beside(const struct snapshot *snapshot, const char *trace_path);
/* Returns NULL if the trace has no saved snapshot that can be used. */
struct snapshot *load_snapshot_beside(const char *trace_path);
/* NULL, with the reason in `error`, for a bundle that is damaged or from a newer format. */
struct snapshot *bundle_parse(struct bytes content, const char **error);
