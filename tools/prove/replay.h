/* A group's loads replayed under other variables, set against the same under its own. */
#ifndef PROVE_REPLAY_H
#define PROVE_REPLAY_H

#include "model/finding.h"
#include "system/root.h"

struct process_group *trial_of(struct root *root, const struct process_group *group,
                               variable_list changes) NONNULL_RESULT;
const char *load_name(const struct process_group *group, const struct fault *fault);
/* The fault in `group` that is the same as one that `origin` has, or NULL. */
const struct fault *same_fault_in(const struct process_group *group,
                                  const struct process_group *origin, const struct fault *fault);
/* What the change would spoil, as the end of a sentence; NULL if nothing. */
const char *harm_done(struct root *root, const struct process_group *before,
                      const struct process_group *after, const struct finding *finding,
                      const struct fix *proposal);

#endif
