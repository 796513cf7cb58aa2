/* What programs print, and what each message shows. */
#ifndef KNOWLEDGE_MESSAGES_H
#define KNOWLEDGE_MESSAGES_H

#include "knowledge/statuses.h"

enum symptom_kind {
    SYMPTOM_NOT_FOUND = 1 << 0,
    SYMPTOM_BAD_FILE = 1 << 1,
    SYMPTOM_NO_VERSION = 1 << 2,
    SYMPTOM_NO_SYMBOL = 1 << 3,
    SYMPTOM_REFUSED = 1 << 4, /* a load failed in another way */
    SYMPTOM_NO_TOOL = 1 << 5,
    SYMPTOM_STATUS = 1 << 6,    /* a CUDA call failed */
    SYMPTOM_COMPLAINT = 1 << 7, /* a message that names its own suspects */
    SYMPTOM_DRIVER = 1 << 8,    /* the libcuda in use did not start, or was not seen to work */
    SYMPTOM_LOOKUP = 1 << 9,   /* the last thing asked of the driver was a function that it lacks */
    SYMPTOM_FILE = 1 << 10,    /* a CUDA library in use, which may be the wrong copy */
    SYMPTOM_CODE = 1 << 11,    /* device code or a compiler, which may not fit a GPU */
    SYMPTOM_LISTING = 1 << 12, /* a file is not as its package lists it */
    SYMPTOM_CPU_BUILD = 1 << 13, /* a framework in use has no CUDA backend */
    SYMPTOM_UNCHECKED = 1 << 14, /* an audit could not read a file */
    SYMPTOM_GAP = 1 << 15,       /* the trace lacks something */
    SYMPTOM_SETTING = 1 << 16,   /* a variable, which may keep the program off the GPU */
    SYMPTOM_PIN = 1 << 17,       /* a package is not what another one declares that it needs */
    SYMPTOM_UNBOUND = SYMPTOM_NO_VERSION | SYMPTOM_NO_SYMBOL,
    NO_SYMPTOM = 0, /* a message whose captures are facts about the machine */
};

/* In a pattern, a space also matches a line break. These captures mean something: `library` (the
 * name or path of what failed), `user` (the file that needed it), `symbol` and `version`. */
struct message {
    const char *pattern;
    enum symptom_kind shows;
    const char *source;  /* who prints it */
    const char *summary; /* "{name}" stands for any capture */
    struct suspects suspects;
    long status;            /* which brings its suspects */
    const char *library;    /* where the pattern captures none; it may hold "{name}" too */
    const char *context[2]; /* patterns that the log must also have, anywhere */
    const char *advice[2];  /* in place of the cause's own fix */
    bool is_harmless;
    bool is_disguise;  /* its words do not say that memory ran out, so people reinstall */
    bool is_afterword; /* it follows any CUDA failure, so it counts only where it stands alone */
};

/* Of two that match the same words, the one that reads further wins, or else the earlier. */
extern const struct message messages[];
extern const size_t message_count;
/* Stands for the row that matched, where the missing library is a known plug-in. */
extern const struct message optional_miss;
/* How a line says that what follows is a `warning`, or `fatal`; and, afterwards, neither. */
extern const char tone_pattern[], ignored_pattern[];

#endif
