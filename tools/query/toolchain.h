/* Questions about compilers: which one ran, and which one would fit. */
#pragma once

#include "model/symptom.h"

/* What the release of nvcc or ptxas must satisfy. A NULL field sets no limit. */
struct toolkit_constraints {
    const char *cuda;   /* the framework's CUDA release; the tool needs the same major */
    const char *target; /* the architecture to compile for, such as "90a" */
    const char *newest; /* the newest release that the tool's caller accepts */
};

/* Takes each from the symptom's message, or else from the process's PyTorch and first GPU. */
struct toolkit_constraints toolkit_constraints_of(const struct symptom *symptom);
/* The same for one tool: only nvcc must match PyTorch, and Triton rejects too new a ptxas. */
struct toolkit_constraints constraints_for_tool(const struct symptom *symptom, const char *name);
bool release_fits(const char *release, struct toolkit_constraints wanted);

/* The copies on disk of a tool, by any of its names, or of a file. */
library_list toolchain_copies(const struct symptom *symptom, const char *name);
/* The copy that failed, or else one that ran, that a variable names, or is on PATH; or NULL. */
const struct library *tool_in_use(const struct symptom *symptom, const char *name);
bool is_triton_ptxas(const struct library *tool);
/* The best copy of a CUDA tool to use in place of the one that failed, or NULL. */
const struct library *fitting_tool(const struct symptom *symptom, const char *name);
