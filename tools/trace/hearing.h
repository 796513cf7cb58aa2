/* The records of what a process was heard to say: its error output, and the driver's log. */
#ifndef TRACE_HEARING_H
#define TRACE_HEARING_H

#include "base/json.h"
#include "trace/processes.h"

void add_output(struct traced_process *process, const json_t *record);
void add_driver_error(struct traced_process *process, const json_t *record);

#endif
