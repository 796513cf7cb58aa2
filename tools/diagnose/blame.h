/* How much a fault matters. Healthy runs are full of failed loads. */
#ifndef DIAGNOSE_BLAME_H
#define DIAGNOSE_BLAME_H

#include "diagnose/finding.h"

struct blame {
    const struct snapshot *snapshot;
    const struct stack *stack;
    long last_progress; /* the last request that shows the program going on */
    bool has_fatal_load;
    enum severity *severities; /* for each fault */
};

struct blame *assign_blame(const struct snapshot *snapshot,
                           const struct stack *stack) NONNULL_RESULT;
/* The process's failure, or its unknown end, counts against the run. */
bool stack_failed(const struct stack *stack);
bool stack_is_known_failed(const struct stack *stack);
/* For trouble that stopped no load: an error only if the run failed, and nothing else explains it.
 */
enum severity severity_of_suspicion(const struct blame *blame);

#endif
