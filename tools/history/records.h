/* The records of the last good runs: a small snapshot for each command and environment. They are in
 * a directory of their own among the traces, so that pruning the traces leaves them. */
#pragma once

#include "model/snapshot.h"

#define MOST_RECORDS 100

struct record {
    const struct snapshot *snapshot; /* with one group; NULL if there is no record */
    long saved_at;                   /* in seconds since 1970 */
};

struct record load_record(const char *trace_directory, const struct process_group *group);
/* Replaces the record of the group's command. Errors are ignored, so that the report appears. */
void save_record(const char *trace_directory, const struct snapshot *snapshot);
