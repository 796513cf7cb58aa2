/* The symptoms in what a trace or an audit recorded of one process group. */
#pragma once

#include "query/run_errors.h"

/* `error` is the group's own error, if that is why the run failed; otherwise NULL. */
void add_group_symptoms(const struct snapshot *snapshot, struct process_group *group,
                        const struct process_error *error, symptom_list *symptoms);
