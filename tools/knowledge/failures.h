/* Patterns that find the error in a program's output, and tell what it is about. */
#pragma once

#include <stddef.h>

/* What an error is about, if it is not a known message. The last three point ever more directly at
 * CUDA, and code compares them by that order. */
enum topic {
    TOPIC_PROGRAM,       /* nothing in its text points at CUDA */
    TOPIC_UNSPECIFIED,   /* it only says that something failed */
    TOPIC_STOPPED,       /* there is no error: the process was stopped from outside */
    TOPIC_OTHER_PROCESS, /* another process failed */
    TOPIC_LOADING,       /* something would not load */
    TOPIC_GPU,           /* a GPU could not be found or used */
    TOPIC_CUDA,          /* a call to CUDA or one of its libraries failed */
};

struct topic_row {
    enum topic topic;
    const char *pattern;
};

/* The first row that matches any line of an error gives its topic. */
extern const struct topic_row topic_rows[];
extern const size_t topic_row_count;

/* These match a line of output. */
extern const char launcher_prefix_pattern[]; /* what a launcher puts before it, such as [rank0]: */
extern const char info_line_pattern[];       /* it is logged as INFO or DEBUG */
extern const char harmless_line_pattern[];   /* a warning, a note or a progress report */
extern const char error_line_pattern[];      /* it may be an error */
extern const char marked_error_pattern[];    /* it is clearly marked as an error */
extern const char error_word_pattern[];      /* a quick test that every GPU error passes */
extern const char crash_line_pattern[];      /* a shell says that a program crashed */
extern const char terminate_pattern[];       /* an uncaught C++ exception, with its `type` */

/* These match a line of a Python traceback, or the line before one. */
extern const char traceback_pattern[];         /* its first line */
extern const char frame_pattern[];             /* a "File ..., line N" line */
extern const char frame_place_pattern[];       /* the same, with its `file` and `line` */
extern const char importing_pattern[];         /* a frame that is importing `package` */
extern const char gpu_tooling_pattern[];       /* a frame in code that compiles kernels */
extern const char exception_pattern[];         /* the exception's line, with its `type` */
extern const char chained_pattern[];           /* it follows from the previous exception */
extern const char ignored_traceback_pattern[]; /* Python ignored the exception */
extern const char logged_traceback_pattern[];  /* a handler logged the exception */
extern const char thread_traceback_pattern[];  /* the exception ended only one thread */

/* These match the file of a frame. */
extern const char standard_library_pattern[]; /* it is part of Python */
extern const char installed_file_pattern[];   /* an installer or a compiler wrote it */

/* These match the type of an exception. */
extern const char bug_type_pattern[];       /* it means a bug, wherever it is raised */
extern const char vague_type_pattern[];     /* it is raised for any kind of failure */
extern const char waiting_type_pattern[];   /* a wait timed out */
extern const char lookup_type_pattern[];    /* its message is only a name from the program */
extern const char python_type_pattern[];    /* Python raises it by itself */
extern const char gpu_check_type_pattern[]; /* programs raise it when they find no GPU */

/* These match the text of an error. */
extern const char gpu_word_pattern[];             /* it has a word such as CUDA or GPU */
extern const char gpu_subject_pattern[];          /* the same, also inside a longer name */
extern const char environment_subject_pattern[];  /* it may be about what is installed */
extern const char shape_error_pattern[];          /* it is about the shapes of arrays */
extern const char follow_on_pattern[];            /* it may come from using what failed to load */
extern const char exit_status_pattern[];          /* it gives the exit `status` of a child */
extern const char named_library_pattern[];        /* it names a CUDA `library` */
extern const char hidden_out_of_memory_pattern[]; /* a library may have run out of memory */
extern const char misuse_pattern[];               /* a CUDA error that only the program causes */
extern const char kernel_fault_pattern[];         /* a CUDA error that any kernel may cause */
