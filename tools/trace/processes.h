/* A trace as processes and what each did. */
#ifndef TRACE_PROCESSES_H
#define TRACE_PROCESSES_H

#include "base/map.h"
#include "model/snapshot.h"

struct traced_object {
    const char *path;
    uint64_t start, end;
    long size, modified;
    const struct event *after; /* the last dlopen recorded before it */
};

struct event {
    struct request request; /* a lookup has its one symbol in `setting` */
    const char *symbol;     /* of a lookup */
    uint64_t caller, function;
    bool is_in_streak; /* a success is not written at once */
};

struct traced_driver_error {
    long id, count, serial, opens;
    const char *text;
    uint64_t callers[6];
};

struct traced_process {
    long pid, parent, image, time;
    const char *program, *invoked, *argv0, *script, *directory;
    const char *search; /* the PATH that an exec looked `invoked` up in */
    variable_list variables, later_variables;
    long address_limit;
    struct ending ending;
    bool is_fork;
    bool is_untraced;  /* made up from what it has mapped, so the order is unknown */
    bool is_exec_only; /* it left no record of its own: it died before main, or did nothing */
    bool has_failed_to_exec;
    bool has_cuda_event; /* a CUDA event or a failed load */
    LIST(struct traced_object) objects;
    LIST(struct event) events;
    struct event *last_open;
    long opens, end_order;

    struct builder output, redirected_output;
    long output_end, opens_at_output, serial_at_output;
    bool lacks_end_of_output, has_driver_log;
    LIST(struct traced_driver_error) driver_errors;
};

struct trace {
    const char *path, *host;
    long first_pid, size, damaged_lines, endings;
    enum gap gap;
    bool is_doctor_run;   /* only the snapshot beside it has anything */
    struct ending ending; /* as `cudatrace run` saw it */
    LIST(struct traced_process) processes;
    struct map parents; /* by pid; filled on first use */
};

bool descends_from(struct trace *trace, const struct traced_process *process, long root_pid);
bool has_something_to_report(const struct traced_process *process);

#endif
