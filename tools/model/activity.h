/* What a process was doing where it printed nothing: using a GPU, crashing, or waiting. */
#pragma once

#include "base/text.h"

/* A CUDA context. */
struct context {
    long gpu; /* its entry in CUDA_VISIBLE_DEVICES, if that is a number; or else its ordinal */
    const char *device_file; /* set in its place, if only the process's mappings show the context */
};
typedef LIST(struct context) context_list;

/* One call on a native stack. */
struct native_frame {
    const char *file;     /* NULL for code that was made at run time */
    const char *function; /* as its symbol has it; NULL if it has none */
    long offset;          /* from the start of the file's mapping */
};
typedef LIST(struct native_frame) native_frame_list; /* the innermost first */

struct thread_stack {
    long pid, thread;
    const char *name;
    native_frame_list frames;
};
typedef LIST(struct thread_stack) thread_stack_list;

/* A file that was loaded with RTLD_GLOBAL defines symbols that a later library has itself, so the
 * loader bound that library's references to the earlier file. */
struct symbol_capture {
    const char *library, *captured_by;
    const char *earlier_load; /* the file whose dlopen put `captured_by` in the global scope */
    string_list symbols;      /* the first few */
    long count;
    /* What the probe showed, where the same loads in the same order crashed. */
    bool loads_without_it, loads_in_other_order;
};
typedef LIST(struct symbol_capture) symbol_capture_list;

struct crash {
    long signal, thread;
    native_frame_list frames; /* from the fault outwards; empty where ptrace was refused */
    const char *load;         /* the file that was being loaded, or NULL */
    bool was_replayed;        /* the same loads crashed in a probe too */
    struct symbol_capture *capture;
};

enum wait_kind {
    WAIT_UNKNOWN,
    WAIT_STALE_LOCK, /* a build's lock file, which no process here has open */
    WAIT_HELD_LOCK,
    WAIT_COMPILER,
    WAIT_PTX,
    WAIT_LOAD,
    WAIT_INIT,
    WAIT_RANKS,
};

struct wait {
    enum wait_kind kind;
    const char *subject; /* the lock, compiler or library; for WAIT_RANKS, the function */
    long absent_rank;    /* for an inferred WAIT_RANKS: one that has not begun to set up NCCL */
    long other_pid;      /* of the lock's holder, or of the compiler */
    long seconds;        /* the least that it has lasted, or a lock's age; 0 if unknown */
    bool is_inferred;    /* neither a stack nor the process's memory showed it */
};

#define PTX_COMPILER "libnvidia-ptxjitcompiler"

/* The innermost frame in a file other than the C and C++ libraries, the loader and the shim. */
const struct native_frame *first_frame_outside_runtime(native_frame_list frames);
/* What a thread is waiting for, if its stack stays like this; or NULL. */
struct wait *wait_in_frames(native_frame_list frames);
/* The same from one stack alone. A healthy job is often inside a load or a collective, so this goes
 * only by the calls in which ranks first meet. */
struct wait *wait_in_interrupted(native_frame_list frames);
/* False where something is at work, such as a compiler, so that the wait will end. */
bool is_stall(const struct wait *wait);
