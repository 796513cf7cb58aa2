/* Joins what programs printed with what the trace saw. */
#ifndef DIAGNOSE_SYMPTOMS_FROM_OUTPUT_H
#define DIAGNOSE_SYMPTOMS_FROM_OUTPUT_H

#include "query/run_errors.h"

/* The error output of each process, once the trace's own symptoms are linked. */
void add_outputs(const struct snapshot *snapshot, const struct run_errors *errors,
                 symptom_list *symptoms);
/* A log that was pasted or attached. */
void add_log(const struct snapshot *snapshot, symptom_list *symptoms);

#endif
