/* From the traces, bundles and logs on a command line to one snapshot. */
#pragma once

#include "cli/options.h"
#include "cli/pipeline.h"

/* With no path, the latest job. A directory stands for the latest job in it. */
struct snapshot *snapshot_of_inputs(struct pipeline pipeline, string_list paths) NONNULL_RESULT;

/* The snapshot of the operands, or else of --pid, with the --log and a whole inventory. */
struct snapshot *snapshot_asked_for(struct pipeline pipeline,
                                    const struct options *options) NONNULL_RESULT;

struct launch_report {
    bool verifies;
    bool is_brief;                /* leave out what the short text report does not need */
    bool remembers, requires_gpu; /* as in struct pipeline */
};

/* Collects and saves the snapshot of a run that we have just launched; NULL if it left no trace. */
struct snapshot *snapshot_of_launch(const char *trace_path, struct launch_report wanted);
