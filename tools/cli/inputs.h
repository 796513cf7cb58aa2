/* From the traces and bundles on a command line to one snapshot. */
#ifndef CLI_INPUTS_H
#define CLI_INPUTS_H

#include "trace/reader.h"

struct reading {
    enum proof_level deepest;
    bool verifies;
    bool is_at_exit; /* the program is still alive */
};

/* With no path, the latest job. A directory stands for the latest job in it. */
struct snapshot *snapshot_of_inputs(string_list paths, struct reading reading) NONNULL_RESULT;
/* Collects, proves and verifies anew; `root_pid` is as for collect_trace. */
struct snapshot *fresh_snapshot(struct trace *trace, long root_pid,
                                struct reading reading) NONNULL_RESULT;
bool verification_is_requested(void);

#endif
