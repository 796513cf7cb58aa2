/* Phrases and questions that many rules share. */
#ifndef DIAGNOSE_WORDING_H
#define DIAGNOSE_WORDING_H

#include "model/finding.h"

/* "/path/libx.so  12.1.105  (package)" */
const char *library_text(const struct library *library) NONNULL_RESULT;
/* "LD_LIBRARY_PATH entry 2", "the RUNPATH of cuSPARSE" */
const char *rule_text(const char *rule, long entry, const char *requester) NONNULL_RESULT;
/* "foo(int)" or "version GLIBC_2.38" */
const char *need_text(const struct fault *fault) NONNULL_RESULT;

void say_need(struct finding *finding, const struct fault *fault);
void say_search(struct finding *finding, const struct fault *fault);
/* Each copy but `chosen`, with why it is no help. */
void say_other_copies(struct finding *finding, const struct fault *fault,
                      const struct library *chosen);
void say_framework_build(struct finding *finding, const struct fault *fault);

/* The first copy that would do and goes by the name asked for; one that is safe to use first. */
const struct library *best_copy(const struct fault *fault);
const struct library *copy_missed_by(const struct fault *fault, const char *near_miss);
const struct framework *framework_of(const struct process_group *group, const struct fault *fault);
const char *loader_error(const struct process_group *group, const struct fault *fault);

#endif
