/* Joins what programs printed with what the trace saw. */
#ifndef DIAGNOSE_TOLD_H
#define DIAGNOSE_TOLD_H

#include "diagnose/failures.h"

/* The error output of each process, once the trace's own symptoms are linked. */
void add_outputs(const struct snapshot *snapshot, const struct hearing *hearing,
                 symptom_list *symptoms);
/* A log that was pasted or attached. */
void add_log(const struct snapshot *snapshot, symptom_list *symptoms);

#endif
