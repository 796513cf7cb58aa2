/* What the rules about compiling share: which tool ran, and which would fit. */
#ifndef QUERY_TOOLCHAIN_H
#define QUERY_TOOLCHAIN_H

#include "model/symptom.h"

/* What nvcc or ptxas must be. Any may be unknown. */
struct toolkit_constraints {
    const char *cuda;   /* of the framework, whose major it must have */
    const char *target; /* "90a" */
    const char *newest; /* release that its caller accepts */
};

/* From the message, or else from the process. */
struct toolkit_constraints toolkit_constraints_of(const struct symptom *symptom);
/* For the tool of that name: only an extension's nvcc must be of PyTorch's major. */
struct toolkit_constraints constraints_for_tool(const struct symptom *symptom, const char *name);
bool release_fits(const char *release, struct toolkit_constraints wanted);

/* The copies on disk of a tool, by any of its names, or of a file. */
library_list toolchain_copies(const struct symptom *symptom, const char *name);
/* The one that failed; or else that ran, or that the process's variables lead to. May be NULL. */
const struct library *tool_in_use(const struct symptom *symptom, const char *name);
bool is_triton_ptxas(const struct library *tool);
/* The copy of the symptom's CUDA tool that fits best, or NULL. */
const struct library *fitting_tool(const struct symptom *symptom, const char *name);

#endif
