/* The directory of traces: where it is, which traces are the latest job, and which to remove. */
#pragma once

#include "trace/jobs.h"
#include "trace/reader.h"

#define SNAPSHOT_SUFFIX ".snapshot"

/* CUDATRACE_DIR, or else the default directory. NULL if the user has no home. */
const char *store_directory(void);
/* A directory that this user can write traces to, created if need be; NULL if there is none. */
const char *store_writable_directory(void);
/* True if a file that we make there gets another owner, as under NFS's root_squash or on a CIFS
 * mount. Our traces could not be told from another user's there, so none is written or read. */
bool maps_owners(const char *directory);
const char *this_host(void) NONNULL_RESULT;

/* The traces of the latest job in `directory`, or in the store if that is NULL. If a rank ran
 * twice, the run that counts comes first. `read` gets the one trace that had to be read. */
string_list store_latest_job(const char *directory, struct trace **read);
/* True for START-PID.HOST.jsonl, in which START-PID names the run. */
bool is_named_as_trace(const char *path);
/* The files of one run, one for each host. */
string_list store_run_files(const char *trace_path);
/* Removes those files, and their saved snapshots. */
void remove_run(const char *trace_path);
void store_prune(const char *directory);

/* Goes by the file's name, which spares a large job from reading every trace. */
bool is_named_for_other_host(const char *trace_path);
