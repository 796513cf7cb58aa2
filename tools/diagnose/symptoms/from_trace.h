#ifndef DIAGNOSE_SYMPTOMS_FROM_TRACE_H
#define DIAGNOSE_SYMPTOMS_FROM_TRACE_H

#include "model/symptom.h"

/* Group by group, and then the log's. A message about something that the trace saw too becomes
 * part of that symptom. */
symptom_list symptoms_of(const struct snapshot *snapshot);

#endif
