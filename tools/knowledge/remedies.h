/* The things to try where the evidence does not decide between causes, and their order. */
#pragma once

#include "knowledge/causes.h"

enum remedy {
    NO_REMEDY,
#define REMEDY(name, ...) REMEDY_##name,
#include "knowledge/remedies.def"
#undef REMEDY
    REMEDY_COUNT
};

enum systems { ANY_SYSTEM, ONLY_LINUX, ONLY_WINDOWS };

struct remedy_row {
    const char *action, *sign; /* what to do, and the condition under which it applies */
    /* It does the action, or shows the sign. "{}" stands for the program's Python. */
    const char *command;
    enum cause causes[3];        /* it is the usual remedy for these */
    const char *windows_command; /* where `command` does not work there; "" for none */
    const char *setting;         /* in place of a command: NAME=VALUE, or NAME to unset it */
    enum systems systems;
};

extern const struct remedy_row remedies[REMEDY_COUNT];

/* The kinds of failure for which reports were counted. */
enum counted_failure {
    NOT_COUNTED,
    FAILED_NO_GPU = 1 << 0,    /* a program finds no GPU, and gives no status */
    FAILED_NO_DEVICE = 1 << 1, /* error 100 */
    FAILED_DRIVER_START = 1 << 2,
    FAILED_DRIVER_MISMATCH = 1 << 3,
    FAILED_LIBRARY = 1 << 4, /* a CUDA library is not found */
    FAILED_DLL = 1 << 5,     /* the same, on Windows */
    FAILED_EXTENSION_DLL = 1 << 6,
    FAILED_SYMBOL = 1 << 7,
    FAILED_CUBLAS = 1 << 8,
    FAILED_CUDNN = 1 << 9,
    FAILED_NCCL_CUDA = 1 << 10,
    FAILED_NCCL_SYSTEM = 1 << 11,
    FAILED_OTHER_CALL = 1 << 12,
};

struct ranked_remedy {
    enum remedy remedy;
    size_t reports; /* in how many of the counted ones it was the fix */
};
typedef LIST(struct ranked_remedy) remedy_list;

/* Those of the counted reports, the commonest first; then the usual one for each other suspect. */
remedy_list remedies_for(enum counted_failure failure, const struct suspects *suspects);
