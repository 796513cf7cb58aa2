/* The kinds of symptom, and the error messages that show them. The rows are in messages/. */
#pragma once

#include "knowledge/remedies.h"
#include "knowledge/statuses.h"

enum symptom_kind {
    SYMPTOM_NOT_FOUND = 1 << 0,
    SYMPTOM_BAD_FILE = 1 << 1,
    SYMPTOM_NO_VERSION = 1 << 2,
    SYMPTOM_NO_SYMBOL = 1 << 3,
    SYMPTOM_LOAD_ERROR = 1 << 4, /* a load failed for another reason */
    SYMPTOM_NO_TOOL = 1 << 5,
    SYMPTOM_STATUS = 1 << 6,  /* a CUDA call failed */
    SYMPTOM_MESSAGE = 1 << 7, /* any other known message; its row lists the suspects */
    SYMPTOM_DRIVER = 1 << 8,  /* the libcuda in use failed to start, or was not seen to work */
    SYMPTOM_DRIVER_LOOKUP = 1 << 9,     /* the program's last lookup in libcuda failed */
    SYMPTOM_LIBRARY_IN_USE = 1 << 10,   /* a loaded CUDA library, which may be the wrong copy */
    SYMPTOM_DEVICE_CODE = 1 << 11,      /* device code or a compiler, which may not fit a GPU */
    SYMPTOM_PACKAGE_FILE = 1 << 12,     /* a file differs from its package's record */
    SYMPTOM_CPU_BUILD = 1 << 13,        /* a framework in use has no CUDA backend */
    SYMPTOM_UNCHECKED = 1 << 14,        /* an audit could not read a file */
    SYMPTOM_TRACE_GAP = 1 << 15,        /* the trace lacks something */
    SYMPTOM_SETTING = 1 << 16,          /* a variable, which may keep the program off the GPU */
    SYMPTOM_REQUIREMENT = 1 << 17,      /* a package does not meet another one's requirement */
    SYMPTOM_NO_BUILD_FILE = 1 << 18,    /* a build lacked a header, libdevice or a library */
    SYMPTOM_WRONG_COMPILER = 1 << 19,   /* a compiler does not suit its input or its caller */
    SYMPTOM_CPU_BACKEND = 1 << 20,      /* a library loaded only its CPU backend */
    SYMPTOM_EXECUTABLE_STACK = 1 << 21, /* a file asks for one, which dlopen will refuse */
    SYMPTOM_REPLACED = 1 << 22,         /* a running process has a file that is no longer on disk */
    SYMPTOM_PYTHON = 1 << 23, /* a Python error or module, with an audit of its packages */
    SYMPTOM_CRASH = 1 << 24,
    SYMPTOM_WAIT = 1 << 25,
    SYMPTOM_RANK = 1 << 26,         /* a rank failed for the lack of a GPU of its own */
    SYMPTOM_PTX_COMPILED = 1 << 27, /* the driver compiled PTX, and this file has some */
    SYMPTOM_KNOWN_BUG = 1 << 28,    /* some versions of this library have a bug on this GPU */
    SYMPTOM_BUILD =
        1 << 29, /* a paste names a build, which may not fit the machine that it names */
    SYMPTOM_IMPORT = 1 << 30, /* a pasted traceback ends in a failed import from a GPU package */
    SYMPTOM_ARTIFACT =
        ~0x7FFFFFFF, /* the last bit: what an artifact needs, which may be too much */
    /* These never make a program fail, and so explain no error. */
    SYMPTOM_WITHOUT_ERROR = SYMPTOM_PTX_COMPILED | SYMPTOM_KNOWN_BUG,
    SYMPTOM_COMPILING = SYMPTOM_NO_TOOL | SYMPTOM_NO_BUILD_FILE | SYMPTOM_WRONG_COMPILER,
    SYMPTOM_UNDEFINED = SYMPTOM_NO_VERSION | SYMPTOM_NO_SYMBOL,
    ANY_SYMPTOM = ~0,
};

/* A pattern is PCRE2, in which a space also matches a line break. Each alternative needs a run of
 * plain letters, by which base/pattern_set.h finds it. These capture names have a meaning:
 *   library, title    the name or path of what failed, or its title, such as cuDNN
 *   user              the file that needed it
 *   symbol, version   what was missing
 *   reference         the symbol that a link lacked
 *   status, sm        CUDA's error number, and a GPU architecture
 *   nvcc, cuda        the releases of the compiler and of the framework's build
 *   needed, found     the version that the program asks for, and the one that it got
 *   module            a Python extension that did not load
 * In `summary`, `library`, `advice` and `packages`, "{name}" stands for a capture, and "[text with
 * {name}]" is left out if the capture is missing. */
struct message {
    const char *pattern;
    enum symptom_kind kind;
    const char *source;  /* which programs print it */
    const char *summary; /* the finding's headline */
    struct suspects suspects;
    long status; /* the CUDA status that it reports, which has default suspects and summary */
    const char *library;    /* what it is about, if the pattern captures no library */
    const char *context[2]; /* patterns that the log must also have */
    const char *advice[2];  /* replaces the cause's usual fix */
    const char *outdated;   /* the installed package that the first advice is to upgrade */
    /* For a paste: what pip installs to follow the first advice; "-NAME" is uninstalled first. */
    const char *packages;
    enum counted_failure counted; /* orders the things to try, if the cause stays undecided */
    const char *unless;           /* a pattern that the log must not have */
    bool is_harmless;             /* healthy programs print it, so its finding is a note */
    bool has_workaround;          /* its advice helps whatever the cause turns out to be */
    bool hides_out_of_memory;     /* memory ran out, but the message does not say so */
    bool is_follow_on;            /* any CUDA failure leads to it, so it joins an earlier finding */
    bool restates_fault;          /* it reports a fault that a trace shows in more detail */
    bool is_vague;                /* it says less than any trace does, so it counts only in a log */
};

/* If two rows match the same text, the longer match wins, or else the earlier row. */
extern const struct message messages[];
extern const size_t message_count;
/* Replaces the row that matched, if the missing library is a known optional plug-in. */
extern const struct message missing_plugin_message;

/* Stands for a person's own words that the GPU is not used. */
extern const struct message complaint_message;

extern const char log_level_pattern[];     /* marks the rest of its line as `warning` or `fatal` */
extern const char ignored_pattern[];       /* "(ignored)" after a message */
extern const char open_string_pattern[];   /* text that ends inside a string literal */
extern const char quoted_source_pattern[]; /* the same, in source code that a traceback quotes */
extern const char rest_of_traceback_pattern[]; /* a further frame, or the exception's line */
