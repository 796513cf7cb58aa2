/* What programs print, and what each message shows. The rows are in messages/. */
#ifndef KNOWLEDGE_MESSAGES_H
#define KNOWLEDGE_MESSAGES_H

#include "knowledge/statuses.h"

enum symptom_kind {
    SYMPTOM_NOT_FOUND = 1 << 0,
    SYMPTOM_BAD_FILE = 1 << 1,
    SYMPTOM_NO_VERSION = 1 << 2,
    SYMPTOM_NO_SYMBOL = 1 << 3,
    SYMPTOM_LOAD_ERROR = 1 << 4, /* a load failed in another way */
    SYMPTOM_NO_TOOL = 1 << 5,
    SYMPTOM_STATUS = 1 << 6,  /* a CUDA call failed */
    SYMPTOM_MESSAGE = 1 << 7, /* a message that names its own suspects */
    SYMPTOM_DRIVER = 1 << 8,  /* the libcuda in use did not start, or was not seen to work */
    SYMPTOM_DRIVER_LOOKUP =
        1 << 9, /* the last thing asked of the driver was a function that it lacks */
    SYMPTOM_LIBRARY_IN_USE = 1 << 10, /* a CUDA library in use, which may be the wrong copy */
    SYMPTOM_DEVICE_CODE = 1 << 11,    /* device code or a compiler, which may not fit a GPU */
    SYMPTOM_PACKAGE_FILE = 1 << 12,   /* a file is not as its package lists it */
    SYMPTOM_CPU_BUILD = 1 << 13,      /* a framework in use has no CUDA backend */
    SYMPTOM_UNCHECKED = 1 << 14,      /* an audit could not read a file */
    SYMPTOM_TRACE_GAP = 1 << 15,      /* the trace lacks something */
    SYMPTOM_SETTING = 1 << 16,        /* a variable, which may keep the program off the GPU */
    SYMPTOM_REQUIREMENT = 1 << 17,    /* a package is not what another one declares that it needs */
    SYMPTOM_NO_BUILD_FILE =
        1 << 18, /* a build lacked a header, libdevice, or a library to link to */
    SYMPTOM_WRONG_COMPILER =
        1 << 19, /* a compiler does not suit what it was given, or what called it */
    SYMPTOM_CPU_BACKEND = 1 << 20, /* a library looked for its backends, and found none for a GPU */
    SYMPTOM_EXECUTABLE_STACK =
        1 << 21,                /* a file asks for an executable stack, which dlopen will refuse */
    SYMPTOM_REPLACED = 1 << 22, /* a running process has a file that is no longer on disk */
    SYMPTOM_COMPILING = SYMPTOM_NO_TOOL | SYMPTOM_NO_BUILD_FILE | SYMPTOM_WRONG_COMPILER,
    SYMPTOM_UNDEFINED = SYMPTOM_NO_VERSION | SYMPTOM_NO_SYMBOL,
    ANY_SYMPTOM = ~0,
    NO_SYMPTOM = 0, /* a message whose captures are facts about the machine */
};

/* In a pattern, a space also matches a line break. These captures mean something: `library` (the
 * name or path of what failed) or its `title`, `user` (the file that needed it), `symbol`,
 * `version`, `status` (CUDA's number), `sm` (an architecture), `nvcc` and `cuda` (the releases of
 * the compiler and of the framework's build), and `driver`. Each alternative needs a run of plain
 * letters, by which it is found: see base/keywords.h. */
struct message {
    const char *pattern;
    enum symptom_kind kind;
    const char *source;  /* who prints it */
    const char *summary; /* "{name}" stands for any capture; "[ a {name}]" is left out without it */
    struct suspects suspects;
    long status;            /* which brings its suspects */
    const char *library;    /* where the pattern captures none; it may hold "{name}" too */
    const char *context[2]; /* patterns that the log must also have, anywhere */
    const char *advice[2];  /* in place of the cause's own fix; like `summary` */
    const char *unless;     /* a pattern that the log must not have */
    bool is_harmless;
    bool has_workaround;      /* its advice holds too, whatever the cause turns out to be */
    bool hides_out_of_memory; /* its words do not say that memory ran out, so people reinstall */
    bool is_follow_on;   /* it follows any CUDA failure, so it counts only where it stands alone */
    bool restates_fault; /* of a fault that a trace shows itself, and then better */
    bool is_vague;       /* it tells less than any trace, and so is only for logs */
};

/* Of two that match the same words, the one that reads further wins, or else the earlier. */
extern const struct message messages[];
extern const size_t message_count;
/* Stands for the row that matched, where the missing library is a known plug-in. */
extern const struct message missing_plugin_message;
/* How a line says that what follows is a `warning`, or `fatal`; and, afterwards, neither. */
extern const char log_level_pattern[], ignored_pattern[];
/* Text that ends inside a string; inside one of the code that a traceback shows; what follows. */
extern const char open_string_pattern[], quoted_source_pattern[], rest_of_traceback_pattern[];

#endif
