/* What each CUDA status (error number) means. The rows are in statuses.def. */
#pragma once

#include "knowledge/causes.h"

enum {
#define STATUS(name, number, ...) STATUS_##name = number,
#include "knowledge/statuses.def"
#undef STATUS
};

struct cuda_status {
    long number;
    const char *meaning;
    bool is_driver_wide;       /* the driver as a whole does not work, and not only one call */
    bool is_device_code_error; /* a file has no code that the GPU can run */
    bool is_routine;           /* healthy programs get it, and go on */
    bool is_kernel_bug;        /* a bug in the program's GPU kernel or its launch */
    bool may_be_contention;    /* other processes on the GPU can cause it */
    struct suspects suspects;
    const char *summary; /* the headline, for a message that has none of its own */
};

/* An empty row for a number that is not listed. */
const struct cuda_status *cuda_status(long number) NONNULL_RESULT;
/* "100 (no device)". */
const char *cuda_status_text(long number) NONNULL_RESULT;
