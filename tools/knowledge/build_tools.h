/* The programs that compile at run time, and how frameworks choose them. */
#pragma once

#include "base/path.h"

#define PYTHON_HEADER "Python.h"
#define LIBDEVICE "libdevice.10.bc"

/* Lists are separated by spaces. */
struct tool_kind {
    const char *name, *title;
    const char *sought;                         /* the names that are tried on PATH, in order */
    const char *other_names;                    /* patterns of other names that it goes by */
    const char *variable;                       /* names the program, and overrides PATH */
    const char *other_variables;                /* do the same, but only for some build systems */
    const char *debian_package, *other_package; /* both NULL for a part of the CUDA toolkit */
};

extern const struct tool_kind tool_kinds[];
extern const size_t tool_kind_count;

/* Both take a path or a name, and give NULL or false for any other program. */
const struct tool_kind *tool_kind_of(const char *name);
bool is_cuda_tool(const char *name);

bool is_header(const char *name);               /* as an #include spells it */
bool compiles_at_run_time(const char *package); /* a pip package */

/* The newest major of GCC that a release's nvcc accepts; 0 if unknown. */
int newest_gcc_for(const char *release);
/* The newest CUDA whose ptxas this Triton accepts; NULL if it accepts any. */
const char *newest_ptxas_for_triton(const char *version);
/* The first release that compiles for "90a", or for "120". */
const char *first_release_for_target(const char *target);
