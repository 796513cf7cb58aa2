/* The directory of traces: finding the latest, the rest of its job, and pruning. */
#ifndef TRACE_STORE_H
#define TRACE_STORE_H

#include "trace/reader.h"

#define SNAPSHOT_SUFFIX ".snapshot"

/* CUDATRACE_DIR or the default; NULL with no home. */
const char *store_directory(void);
/* A directory that this user can write traces to, created if need be; NULL if there is none. */
const char *store_writable_directory(void);
const char *this_host(void) NONNULL_RESULT;

/* The files of the latest job in `directory`, or with NULL in the store. Where a rank ran twice,
 * the run that counts comes first. `read` gets the one among them that had to be read. */
string_list store_latest_job(const char *directory, struct trace **read);
/* As START-PID.HOST.jsonl, where the part before the host names the run. */
bool is_named_as_trace(const char *path);
/* The files of one run, one for each host. */
string_list store_run_files(const char *trace_path);
void store_prune(const char *directory);

/* -1 outside a job. */
long rank_of(variable_list variables);
/* Under srun, torchrun has a SLURM_PROCID and its workers a RANK. Only the innermost count. */
void keep_innermost_ranks(struct snapshot *snapshot, const struct trace *trace);
/* Decided by the file's name, which spares a large job from reading every trace. */
bool is_named_for_other_host(const char *trace_path);
/* True if that pid still names the process that the trace saw. */
bool is_running(const struct traced_process *process);

#endif
