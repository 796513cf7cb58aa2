/* This process's place in the trace. */
#ifndef SHIM_PROCESS_H
#define SHIM_PROCESS_H

#include "system.h"
#include "text.h"
#include "trace_file.h"

struct process {
    long announced_pid; /* 0 until the start record; the parent's in a fork that has been quiet */
    uint64_t opens;     /* dlopen records so far, the parent's included */
    uint64_t driver_errors; /* so far, repeats included */
    uint64_t files;  /* distinct files loaded; a repeated request may end otherwise after one */
    uint64_t offset; /* in the trace, of the start record or a little before it */
    bool has_run_constructor;
    bool start_is_lost, has_opened, saw_cuda, saw_failed_load, ancestor_reports, unsettled_loads;
};

extern struct process process INTERNAL;

/* Writes the start or fork record if it is due, ahead of a record of that weight. False if this
 * process is not traced, or the trace has no room for such a record. */
bool process_announce(enum weight weight);
bool is_system_file(const char *path);
/* True if this very process has its start or fork record; never in a quiet vfork child. */
bool process_is_announced(void);
/* True if it is announced; or is a quiet process that has failed and said why, or that began a run
 * which has a trace. Writes nothing. */
bool process_has_ending_to_record(bool has_failed);
/* Writes what would be lost with the process image: batched lookups, unsettled loads, the counts
 * of the driver's errors, and the end of the output. */
void process_flush(void);
/* Announces the process, writes out batched lookups, and opens a record. */
struct buffer event_begin(const char *event);
void event_end(struct buffer *records);

#endif
