/* The symptoms in what programs printed, joined to those that the trace shows. */
#pragma once

#include "query/run_errors.h"

/* From each traced process's error output. `symptoms` has the trace's, already matched to errors.
 */
void add_output_symptoms(const struct snapshot *snapshot, const struct run_errors *errors,
                         symptom_list *symptoms);
/* From a log that was pasted or attached. */
void add_log_symptoms(const struct snapshot *snapshot, symptom_list *symptoms);
