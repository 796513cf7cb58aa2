/* Applies each record of a trace to the process that it is about. */
#pragma once

#include "base/json.h"
#include "trace/processes.h"

struct reader {
    struct trace *trace;
    struct map strings;             /* one copy of each distinct text */
    struct map by_identity, by_pid; /* processes: by pid and image, and the latest with each pid */
    struct map opens, execs;        /* the calls that a later record may give the outcome of */
    size_t inherited_events;
    const json_t *record;
};

/* Returns the record's format version, or 0 if the line is not a record. */
long read_record(struct reader *reader, const char *line, size_t length);
