/* collect --> snapshot --> diagnose --> prove --> report. Each command picks a source. */
#pragma once

#include "bundle/redact.h"
#include "render/report.h"
#include "system/root.h"
#include "trace/reader.h"

struct pipeline {
    struct root *root;
    enum proof_level deepest; /* how far fixes are tried */
    const char *log;          /* of the run, from --log */
    gpu_list gpus;            /* from --gpu */
    struct trace *latest;     /* the trace that was read to choose the job, kept for reuse */
    bool verifies;
    bool may_stop_threads; /* from --backtrace */
    bool requires_gpu;
    bool remembers;     /* a run that succeeded with CUDA becomes the last good one */
    bool is_beside_run; /* the run's other processes may still be alive */
    /* Our own variables, if the run began with them too; empty for a trace that is read later. */
    variable_list outer_variables;
};

/* Each pipeline has its own cache of this machine's files. */
struct pipeline new_pipeline(enum proof_level deepest);
bool verification_is_requested(void);
long seconds_since_last_record(const char *trace_path);

/* Completes the inventory, which runs the compilers and asks NVML. */
void list_tools(struct root *root, struct snapshot *snapshot);

/* `root_pid` is as for collect_trace. */
struct snapshot *snapshot_of_run(struct pipeline pipeline, struct trace *trace,
                                 long root_pid) NONNULL_RESULT;
/* Files and environments; for an image, none means all of it. Says on stderr which of them cannot
 * be checked, and counts those. */
struct snapshot *snapshot_of_targets(struct pipeline pipeline, string_list paths,
                                     size_t *refused) NONNULL_RESULT;
/* As if a program opened these libraries; without any, those that the loader would pick. */
struct snapshot *snapshot_of_machine(struct pipeline pipeline,
                                     string_list libraries) NONNULL_RESULT;
/* A running process and its descendants. */
struct snapshot *snapshot_of_process(struct pipeline pipeline, long pid) NONNULL_RESULT;

/* Diagnoses the snapshot, and plans the fixes. */
finding_list findings_of(const struct snapshot *snapshot);
/* A copy that is safe to send: excerpts of the output, and no names unless `keeps_names`. */
struct redaction for_sending(const struct snapshot *snapshot, bool keeps_names);
struct report *report_on(const struct snapshot *snapshot) NONNULL_RESULT;
