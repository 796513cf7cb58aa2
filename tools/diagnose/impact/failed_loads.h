/* How much a fault matters. Healthy runs are full of failed loads. */
#ifndef DIAGNOSE_IMPACT_FAILED_LOADS_H
#define DIAGNOSE_IMPACT_FAILED_LOADS_H

#include "model/symptom.h"

struct weighing {
    enum impact_level *of_faults;      /* for each of the group's */
    enum impact_level of_quiet_fault;  /* which stopped no load */
    enum impact_level of_last_failure; /* after which the process did nothing more */
    long last_progress;                /* the last request that shows the program going on */
};

struct weighing weigh_group(const struct snapshot *snapshot, const struct process_group *group);
bool concerns_cuda(const struct fault *fault, const struct request *request);
/* For a fault that is not why the run failed. */
enum impact_level fate_if_survived(const struct fault *fault, const struct request *request);

#endif
