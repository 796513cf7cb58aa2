/* Putting an installed package right: back to its pin, up within its bounds, or in again. */
#ifndef FIX_RESTORE_PINS_H
#define FIX_RESTORE_PINS_H

#include "model/finding.h"

/* `at_least` may be NULL. */
void advise_upgrading(struct finding *finding, const struct library *library, const char *at_least);
/* These are all one package's, and none is met. */
void advise_restoring(struct finding *finding, dependency_list unmet);
/* NULL where no package owns the file, or no index is known to have that build. */
struct fix *reinstall_fix(const struct process_group *group, const struct library *file,
                          const struct package *package);
/* "torch==2.6.0", which keeps an installer from changing it or its pins. */
const char *exact_pin(const struct framework *framework) NONNULL_RESULT;
/* True if a framework pins the wheel of one of them, and so that is the way to get it. */
bool advise_pinned_wheels(struct finding *finding, string_list sonames);
/* The need's specification, within what the other packages and the GPU allow. */
const char *bounded_specification(const struct process_group *group,
                                  const struct dependency *need) NONNULL_RESULT;

#endif
