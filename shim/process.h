/* The state of this process in the trace. A process is registered once it has written its "start"
 * or "fork" record, which it does only when it has something else to record. */
#pragma once

#include "syscalls.h"
#include "text.h"
#include "trace_file.h"

struct process {
    long registered_pid;    /* 0 until the start record; the parent's pid in an unregistered fork */
    uint64_t opens;         /* dlopen records so far, the parent's included */
    uint64_t driver_errors; /* so far, repeats included */
    uint64_t files;  /* distinct files loaded; after each, a repeated dlopen may end differently */
    uint64_t offset; /* in the trace, of the start record or a little before it */
    bool has_run_constructor;
    bool start_is_lost; /* the start record could not be written */
    bool has_opened;    /* it has called dlopen */
    bool saw_cuda, saw_failed_load;
    bool ancestor_reports; /* a process that it was forked from will print the report */
    bool unsettled_loads;  /* a dlopen may have loaded objects that are not recorded yet */
};

extern struct process process INTERNAL;

/* Registers the process if need be, ahead of a record of that priority. Returns false if the
 * process is not traced, or the trace has no room for such a record. */
bool process_register(enum priority priority);
/* For a hook that has asked for its pid already, which is a system call. */
bool process_register_as(long pid, enum priority priority);
bool is_system_file(const char *path);
/* True if this very process is registered, and not only the parent whose memory it has. */
bool process_is_registered(void);
/* True if the process is registered, or has failed and written to stderr, or began a run that has a
 * trace. Writes nothing. */
bool process_has_ending_to_record(bool has_failed);
/* Writes what would be lost with the process image: batched lookups, unsettled loads, contexts, the
 * counts of the driver's errors, and the end of the output. */
void process_flush(void);
/* Registers the process, writes out batched lookups, and opens a record. */
struct buffer event_begin(const char *event);
struct buffer event_begin_as(long pid, const char *event);
void event_end(struct buffer *records);
