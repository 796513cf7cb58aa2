/* How much a fault matters. Healthy runs are full of failed loads. */
#ifndef DIAGNOSE_BLAME_H
#define DIAGNOSE_BLAME_H

#include "model/finding.h"

struct blame {
    const struct snapshot *snapshot;
    const struct process_group *group;
    long last_progress; /* the last request that shows the program going on */
    bool has_fatal_load;
    enum severity *severities; /* for each fault */
};

struct blame *assign_blame(const struct snapshot *snapshot,
                           const struct process_group *group) NONNULL_RESULT;
/* The process's failure, or its unknown end, counts against the run. */
bool group_failed(const struct process_group *group);
bool group_is_known_failed(const struct process_group *group);
/* For trouble that stopped no load: an error only if the run failed, and nothing else explains it.
 */
enum severity severity_of_suspicion(const struct blame *blame);

#endif
