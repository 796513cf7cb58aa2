/* Versions of CUDA's libraries that are documented to give wrong results, or to crash. */
#pragma once

#include "base/text.h"

struct known_bug {
    const char *stems; /* of the file that has the bug, or else of one from the same package */
    /* Each pair is the first bad version of a series, and the first with the fix. */
    struct version_range {
        const char *first, *fixed;
    } versions[4];
    long first_gpu, last_gpu; /* compute capabilities; 0 for any */
    const char *effect, *source;
    const char *first_cublas; /* it takes at least this cuBLAS too; or NULL */
    bool needs_several_gpus;  /* in one process */
    bool is_rare;             /* few programs make the affected call */
};

extern const struct known_bug known_bugs[];
extern const size_t known_bug_count;

/* The first version after this one that has the fix; NULL if this one does not have the bug. */
const char *version_with_fix(const struct known_bug *bug, const char *version);
