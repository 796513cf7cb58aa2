/* From the traces and bundles on a command line to one snapshot. */
#ifndef CLI_INPUTS_H
#define CLI_INPUTS_H

#include "cli/pipeline.h"

/* With no path, the latest job. A directory stands for the latest job in it. */
struct snapshot *snapshot_of_inputs(struct pipeline pipeline, string_list paths) NONNULL_RESULT;

#endif
