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

#define PATTERN(name, text) extern const char name[];
#include "knowledge/failures.def"
#undef PATTERN
