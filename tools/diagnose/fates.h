/* How much a fault matters. Healthy runs are full of failed loads. */
#ifndef DIAGNOSE_FATES_H
#define DIAGNOSE_FATES_H

#include "model/symptom.h"

struct weighing {
    enum fate *of_faults;      /* for each of the group's */
    enum fate of_quiet_fault;  /* which stopped no load */
    enum fate of_last_failure; /* after which the process did nothing more */
    long last_progress;        /* the last request that shows the program going on */
};

struct weighing weigh_group(const struct snapshot *snapshot, const struct process_group *group);
bool concerns_cuda(const struct fault *fault, const struct request *request);
/* For a fault that is not why the run failed. */
enum fate fate_if_survived(const struct fault *fault, const struct request *request);

#endif
