/* The computation that `doctor` gives each framework. */
#ifndef KNOWLEDGE_COMPUTATIONS_H
#define KNOWLEDGE_COMPUTATIONS_H

#include "base/text.h"

struct computation {
    const char *title, *module;
    const char *packages; /* patterns; the first that is installed names it */
    /* Python, from 3.6 on. It sets `on_gpu` and `result`, which must be 512. */
    const char *source;
    const char *condition; /* what its success does not show */
    const char
        *preparation; /* which only some programs make; it is tried if a load fails without it */
};

extern const struct computation computations[];
extern const size_t computation_count;

/* A whole program. It writes "gpu" or "cpu" to descriptor 3. */
const char *computation_program(const struct computation *computation,
                                bool is_prepared) NONNULL_RESULT;

#endif
