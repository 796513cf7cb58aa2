/* What each record of a trace says about its process. */
#ifndef TRACE_RECORDS_H
#define TRACE_RECORDS_H

#include "base/json.h"
#include "trace/processes.h"

struct reader {
    struct trace *trace;
    struct map strings, by_identity, by_pid, opens, attempts;
    size_t inherited_events;
    const json_t *record;
};

/* The record's format version, or 0 if the text is no record. */
long read_record(struct reader *reader, const char *line, size_t length);

#endif
