/* Fixes that give a build the tool or the file that it lacks. */
#ifndef FIX_COMPILER_H
#define FIX_COMPILER_H

#include "model/finding.h"
#include "query/toolchain.h"

/* Changes to a variable that only a build reads; `goal` is what they lead to. */
struct fix *propose_for_build(struct finding *finding, const char *variable, const char *value,
                              const struct library *goal, const char *summary) NONNULL_RESULT;
/* Adds the directory at the end of a list such as PATH or CPATH. */
struct fix *propose_appending(struct finding *finding, const char *variable, const char *directory,
                              const struct library *goal) NONNULL_RESULT;
/* Frameworks take CUDA_HOME first, and build systems PATH, so both change. `target` may be NULL. */
void propose_toolkit(struct finding *finding, const struct library *tool, const char *target);
/* Proposes a copy that fits in place of the tool of that name, or else advises installing one. */
void offer_fitting_tool(struct finding *finding, const struct symptom *symptom, const char *name);
/* `part` is what is wanted of it. `variable` is XLA's or Triton's, or NULL for CUDA_HOME and PATH.
 */
void advise_installing_compiler(struct finding *finding, const char *cuda, const char *variable,
                                const char *part);
const char *xla_flags_with_toolkit(const char *xla_flags, const char *toolkit) NONNULL_RESULT;

#endif
