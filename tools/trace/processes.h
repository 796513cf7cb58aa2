/* The contents of a trace once it is read: its processes, and what each did. */
#pragma once

#include "base/map.h"
#include "model/snapshot.h"

struct traced_object {
    const char *path;
    uint64_t start, end;
    long size, modified;
    const struct request *after; /* the last dlopen recorded before it */
};

struct event {
    struct request request;
    const char *symbol;        /* of a lookup */
    uint64_t caller, function; /* addresses; `function` is that of cuInit */
};

struct traced_driver_error {
    long id, count;
    long serial, opens; /* the numbers of driver errors and of dlopens when it last happened */
    const char *text;
    uint64_t callers[6];
};

struct traced_process {
    long pid, parent;
    long image, time; /* in microseconds: when the shim began in it, and when it was started */
    const char *program, *invoked, *argv0, *script, *python_flags, *directory;
    const char *search; /* the PATH that an exec looked `invoked` up in */
    variable_list variables, later_variables;
    override_list overrides; /* not in the trace; see collect/changed_variables.c */
    long address_limit;
    struct ending ending;
    bool is_fork;
    bool is_untraced;  /* built from /proc/PID/maps, so the order of loads is unknown */
    bool is_exec_only; /* it left no record of its own: it died before main, or did nothing */
    bool has_failed_to_exec;
    bool has_cuda_event; /* it asked for or loaded a CUDA library, or failed to run a CUDA tool */
    LIST(struct traced_object) objects;
    LIST(struct event) events;
    const struct request *last_open;
    long opens;     /* the number of its dlopens */
    long end_order; /* 1 for the first process of the trace to end, and so on */

    struct builder output, redirected_output;
    long output_end;                        /* the offset in stderr that `output` reaches */
    long opens_at_output, serial_at_output; /* the numbers of dlopens and driver errors by then */
    bool lacks_end_of_output, has_driver_log;
    LIST(struct traced_driver_error) driver_errors;

    context_list contexts;
    bool watches_contexts;
    long init_time; /* when it made a call of cuInit that has not returned; or 0 */
    /* These come from cudatrace itself, which saw the process from outside. */
    struct crash *crash;
    struct wait *wait;
    thread_stack_list threads;
};

struct trace {
    const char *path, *host;
    const char *error; /* why it could not be read; it then has no processes */
    long first_pid, size, damaged_lines, endings;
    enum gap gap;
    bool is_doctor_run;   /* the trace is empty, and the snapshot beside it has the result */
    struct ending ending; /* as `cudatrace run` saw it */
    long end_time;        /* when that was, in microseconds; 0 if unknown */
    string_list limits;   /* what cudatrace could not see from outside */
    LIST(struct traced_process) processes;
    struct map parents; /* by pid; filled on first use */
};

bool descends_from(struct trace *trace, const struct traced_process *process, long root_pid);
/* True if the process used CUDA or a framework, or had a failed dlopen that may matter. */
bool has_something_to_report(const struct traced_process *process);
/* True if the process has not ended, and its pid has not been reused. */
bool is_running(const struct traced_process *process);
/* The innermost dlopen that the process began and did not return from, or NULL. Only a load by path
 * is known to be one, and only where nothing else wraps dlopen. */
const struct request *unfinished_load(const struct traced_process *process);
