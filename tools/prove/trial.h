/* A stack's loads replayed under other variables, set against the same under its own. */
#ifndef PROVE_TRIAL_H
#define PROVE_TRIAL_H

#include "diagnose/finding.h"

struct stack *trial_of(const struct stack *stack, variable_list changes) NONNULL_RESULT;
const char *load_name(const struct stack *stack, const struct fault *fault);
/* The fault in `stack` that is the same as one that `origin` has, or NULL. */
const struct fault *same_fault_in(const struct stack *stack, const struct stack *origin,
                                  const struct fault *fault);
/* What the change would spoil, as the end of a sentence; NULL if nothing. */
const char *harm_done(const struct stack *before, const struct stack *after,
                      const struct finding *finding, const struct proposal *proposal);

#endif
