/* How programs say that they failed, and what that says of the cause. */
#ifndef KNOWLEDGE_FAILURES_H
#define KNOWLEDGE_FAILURES_H

#include <stddef.h>

/* What an error is about, where no known message says more. */
enum topic {
    TOPIC_PROGRAM,       /* nothing in its words points at the CUDA stack */
    TOPIC_UNSPECIFIED,   /* it only says that something failed */
    TOPIC_STOPPED,       /* no error: it was at work until it was stopped from outside */
    TOPIC_OTHER_PROCESS, /* another process failed */
    TOPIC_LOADING,       /* something would not load */
    TOPIC_GPU,           /* a GPU could not be had or used */
    TOPIC_CUDA,          /* a call into the CUDA stack failed */
};

struct topic_row {
    enum topic topic;
    const char *pattern;
};

/* The first row that matches a line counts. */
extern const struct topic_row topic_rows[];
extern const size_t topic_row_count;

/* Patterns for one line. */
extern const char launcher_prefix_pattern[], traceback_pattern[], chained_pattern[],
    ignored_traceback_pattern[], logged_traceback_pattern[], info_line_pattern[], frame_pattern[],
    exception_pattern[], terminate_pattern[], error_line_pattern[], marked_error_pattern[],
    harmless_line_pattern[];
/* For a frame: the `package` that was being imported; code that builds kernels. */
extern const char importing_pattern[], gpu_tooling_pattern[];
/* For an exception's type: it is a bug wherever it is raised; it may stand for anything; a
 * wait was in vain. */
extern const char bug_type_pattern[], vague_type_pattern[], waiting_type_pattern[];
/* For an error: any word of the GPU's; the `status` of the child that it tells of. */
extern const char gpu_word_pattern[], exit_status_pattern[];
/* For an error: the `library` that it names; what a library says when it cannot allocate. */
extern const char named_library_pattern[], hidden_out_of_memory_pattern[];
/* For a CUDA error: only a program causes it; any kernel may. */
extern const char misuse_pattern[], kernel_fault_pattern[];
/* For a frame: its `file` and `line`. For that file: it is Python's own; an installer or a compiler
 * wrote it. */
extern const char frame_place_pattern[], standard_library_pattern[], installed_file_pattern[];
/* For an exception, or the statement that raised it: it is about the GPU; about what is installed.
 */
extern const char gpu_subject_pattern[], environment_subject_pattern[];
/* For an exception's type: its message is only a name from the program; Python raises it by itself.
 */
extern const char lookup_type_pattern[], python_type_pattern[];
/* For an exception: it is about the shapes of arrays; it may come from using what failed to load.
 */
extern const char shape_error_pattern[], follow_on_pattern[];
/* For an exception's type: a program that finds no GPU raises it, in any words. */
extern const char gpu_check_type_pattern[];
/* For the line before a traceback: only one thread ends with it. */
extern const char thread_traceback_pattern[];
/* For a line of a log: a shell says that a program crashed; it has a word that every error has. */
extern const char crash_line_pattern[], error_word_pattern[];

#endif
