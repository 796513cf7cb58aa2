/* A trace file as processes and what each did. */
#ifndef TRACE_READER_H
#define TRACE_READER_H

#include "base/files.h"
#include "base/map.h"
#include "model/snapshot.h"

struct seen_object {
    const char *path;
    uint64_t start, end;
    long size, modified;
    const struct event *after; /* the last dlopen recorded before it */
};

struct event {
    struct request request; /* a lookup has its one symbol in `setting` */
    uint64_t caller, function;
    bool is_in_streak; /* a success is not written at once */
};

struct traced_process {
    long pid, parent, image, time;
    const char *program, *invoked, *argv0, *script, *directory;
    const char *search; /* the PATH that an exec looked `invoked` up in */
    variable_list variables, later_variables;
    long address_limit;
    struct ending ending;
    bool is_fork;
    bool is_exec_only; /* it left no record of its own: it died before main, or did nothing */
    bool has_news;     /* a CUDA event or a failed load */
    LIST(struct seen_object) objects;
    LIST(struct event) events;
    struct event *last_open;
};

struct trace {
    const char *path, *host;
    long first_pid, size, damaged_lines;
    enum gap gap;
    struct ending ending; /* as `cudatrace run` saw it */
    LIST(struct traced_process) processes;
    struct map parents; /* by pid; filled on first use */
};

/* NULL, with the reason in `error`, if it is no trace. A cut-off last line is left out. */
struct trace *trace_parse(struct bytes content, const char **error);
/* Ends the command if the file cannot be read. */
struct trace *trace_read(const char *path) NONNULL_RESULT;
/* Only the records from that offset on, which must be the start of one. */
struct trace *trace_read_from(const char *path, size_t offset) NONNULL_RESULT;
bool looks_like_trace(struct bytes content);
bool descends_from(struct trace *trace, const struct traced_process *process, long root_pid);
bool has_something_to_report(const struct traced_process *process);

#endif
