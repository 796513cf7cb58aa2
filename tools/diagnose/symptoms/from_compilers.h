/* Ties what compilers and their helpers said to the process that wanted the build. */
#ifndef DIAGNOSE_SYMPTOMS_FROM_COMPILERS_H
#define DIAGNOSE_SYMPTOMS_FROM_COMPILERS_H

#include "query/run_errors.h"

/* The run failed, and not with an error that rules out a build in that group as the cause. */
bool failed_in_build(const struct run_errors *errors, const struct process_group *group);
/* Moves the symptoms of builds to the group that has the toolchain, and so takes the fix. */
void gather_builds(const struct snapshot *snapshot, const struct run_errors *errors,
                   symptom_list *symptoms);

#endif
