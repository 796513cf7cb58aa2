/* The computation that `doctor` gives each framework. */
#pragma once

#include "base/text.h"

struct computation {
    const char *title;
    const char *module;    /* only for a framework that is not in framework_kinds */
    const char *source;    /* Python 3.6 or later, which sets `on_gpu`, and `result` to 512 */
    const char *condition; /* what its success does not show */
    /* Python that only some programs run first. It is tried if a load fails without it. */
    const char *preparation;
};

extern const struct computation computations[];
extern const size_t computation_count;

const char *computation_module(const struct computation *computation) NONNULL_RESULT;
/* Patterns of the packages that install the module. The first that is installed is reported. */
const char *computation_packages(const struct computation *computation) NONNULL_RESULT;
/* The whole Python program, which writes "gpu" or "cpu" to descriptor 3. */
const char *computation_program(const struct computation *computation,
                                bool is_prepared) NONNULL_RESULT;
/* A program that only imports the module, and writes "none". */
const char *import_program(const char *module) NONNULL_RESULT;
