/* The error that a process ended with, in one form for every language. */
#pragma once

#include "base/text.h"
#include "knowledge/failures.h"

/* Whose code a frame is in, as far as its own text shows. */
enum frame_kind {
    FRAME_UNKNOWN,
    FRAME_RUNTIME, /* the language's standard library */
    FRAME_PACKAGE, /* an installer or a compiler wrote the file */
    FRAME_LIBRARY, /* a shared library */
    FRAME_PROGRAM,
};

/* One call of a stack trace. */
struct frame {
    enum frame_kind kind;
    const char *file, *function;
    long line;
    const char *package; /* the directory or crate that a FRAME_PACKAGE is in; may be NULL */
};
typedef LIST(struct frame) frame_list;

#define MODULE_LEVEL "<module>" /* Python's name for the code outside any function */
#define NOTEBOOK_CELL "<cell>"  /* the file of a frame in IPython's input */

/* Whose code is at fault, as far as an error's own text shows. */
enum error_source {
    ERROR_SOURCE_UNKNOWN,
    ERROR_SOURCE_FILE,   /* it was raised in the user's own file, about the user's own data */
    ERROR_SOURCE_MISUSE, /* a CUDA error that only a program causes, such as a device-side assert */
    ERROR_SOURCE_KERNEL, /* a fault in a kernel or its launch, which may be a library's */
};

/* Python did not find a module, or a name in a module. */
struct failed_lookup {
    const char *module; /* "torch.nn" */
    const char *name;   /* what the module lacks; NULL if the module itself was not found */
    bool is_literal;    /* the failing statement spells it out, so it did not come from data */
    bool is_circular;   /* the module was still being imported */
};

struct failure {
    const char *text;      /* its main line */
    const char *type;      /* of an exception or a panic; NULL for any other message */
    const char *full_text; /* all its lines, and those of the errors that it was raised from */
    enum topic topic;
    const char *topic_line; /* the line that shows the topic */
    long child_status;      /* the exit status of a failed child, if the message gives one */
    const char *library;    /* the CUDA library that it names */
    bool involves_gpu;      /* it mentions the GPU, or passed through code that builds kernels */
    enum error_source source;
    const char *file; /* this and `line` say where ERROR_SOURCE_FILE was raised */
    long line;
    bool may_follow_fault; /* a program gets such an error by using something that failed to load */

    /* The outermost first. They go on through the errors that it was raised from, to the first. */
    frame_list frames;
    const char *root_cause; /* the main line of that first error, if it is another one */

    /* For a Python exception. */
    bool is_python;
    string_list importing; /* the packages whose import it interrupted */
    struct failed_lookup *lookup;
    bool has_unknown_keyword; /* the failing statement passes a keyword that the callee lacks */
    bool is_from_worker;      /* the process that printed it got it from another */
};

/* The innermost frame outside the language's standard library, or NULL. */
const struct frame *raising_frame(const struct failure *failure);
/* The main line of the error, and that of the one that it was raised from. */
const char *message_of(const struct failure *failure);
/* The known module that the error says, in words of its own, is not installed; or NULL. */
const struct known_module *module_said_absent(const struct failure *failure);
/* The path of the library that the error says is not there; or NULL. */
const char *absent_library_of(const struct failure *failure);
/* The requirements that the text states, as pip would take them. */
string_list requirements_stated_in(const char *text);
/* True for a frame in a package's Cython code, whose file is not on the disk. */
bool is_compiled(const struct frame *frame);
/* True if a notebook's kernel raised the error, whichever process printed it. */
bool is_from_notebook(const struct failure *failure);
