/* An exception or a panic as a program printed it, and the parsers that find one. Each takes lines
 * that are not empty and have no indentation, and takes time in proportion to them. */
#pragma once

#include "model/failure.h"

#define MOST_LINES_AFTER_TRACEBACK 100 /* with more, the program had gone on */

struct exception {
    const char *type, *text; /* `text` is its first line, with the type */
    string_list lines;       /* of its message, from `text` on */
    size_t lines_after;      /* how many lines follow the part that is surely its own */
    frame_list frames;       /* the outermost first */
    const char *statement;   /* the code that the innermost frame quotes, or NULL */
    bool was_logged;         /* a handler printed it, so the program may have continued */
    bool is_in_thread;       /* it ended only one thread */
    bool is_python;
    struct failed_lookup *lookup;

    const struct exception *earlier; /* the one before it in a chain */
    bool is_from_earlier;            /* `earlier` is its cause, and not only what it interrupted */
    frame_list outer_frames;         /* of the process that passed it on from a worker */
};

/* python_styles.c */
/* Rewrites the tracebacks of IPython, rich and pytest as CPython prints them. */
string_list with_standard_tracebacks(string_list lines);

/* python_traceback.c */
/* The last traceback that Python did not ignore, or a later uncaught C++ exception; or NULL. */
const struct exception *last_python_exception(string_list lines);

/* stack_traces.c */
/* The frame that the line gives in the captures `file`, `line` and `function`; or NULL. Its kind is
 * what the file's path shows, outside Python and Java. */
struct frame *frame_matching(const char *line, const char *pattern);
/* The last exception of Java or Node, or panic of Rust or Go; or NULL. */
const struct exception *last_stack_trace(string_list lines);
/* The frames that PyTorch's C++ exceptions have in their message. */
frame_list native_frames_in(string_list lines);
/* If the lines end with a failed compilation, its first error, which has no type; or NULL. */
const struct exception *first_compiler_error(string_list lines);

/* own_code.c */
/* Sets the kind of each of these Python frames, which are one whole stack. */
void classify_python_frames(frame_list frames);
/* True only on evidence: the innermost frame is in the user's own file, no installed package was
 * being imported, and the error is not about importing, loading, an installed module or the GPU.
 * `text` is the exception's main line. */
bool is_raised_by_program(const struct exception *exception, const char *text);
