/* Fixes that give a compile the tool, header or library that it lacks. */
#pragma once

#include "model/finding.h"
#include "query/toolchain.h"

/* Proposes a change to a variable that only a compile reads, so that it finds `file`. Like the
 * other proposing functions, it returns a fix that is never shown if it cannot propose one. */
struct fix *propose_for_build(struct finding *finding, const char *variable, const char *value,
                              const struct library *file, const char *summary) NONNULL_RESULT;
/* Adds the directory at the end of a list such as PATH or CPATH. */
struct fix *propose_appending(struct finding *finding, const char *variable, const char *directory,
                              const struct library *file) NONNULL_RESULT;
/* Frameworks take CUDA_HOME first, and build systems PATH, so both change. `target` may be NULL. */
void propose_toolkit(struct finding *finding, const struct library *tool, const char *target);
/* Proposes a copy that fits in place of the tool of that name, or else advises installing one. */
void offer_fitting_tool(struct finding *finding, const struct symptom *symptom, const char *name);
/* `part` is the file that is needed from the toolkit. `variable` is XLA_FLAGS or Triton's variable
 * for ptxas; with NULL, CUDA_HOME and PATH are set. */
void advise_installing_compiler(struct finding *finding, const char *cuda, const char *variable,
                                const char *part);
const char *xla_flags_with_toolkit(const char *xla_flags, const char *toolkit) NONNULL_RESULT;
