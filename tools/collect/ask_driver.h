/* Asks the driver about its GPUs after a traced run, if the diagnosis may need the answer. */
#pragma once

#include "model/snapshot.h"
#include "system/root.h"

/* True if nothing in the run calls for its libraries' device code, which is slow to read. */
bool can_spare_device_code(const struct process_group *group);
/* Starts a child that lists the GPUs while the libraries are read. It needs only the requests. */
void start_asking_driver(struct root *root, const struct process_group *group);
/* Call this on a finished group. With an answer, it also adds any device code that was skipped. */
void add_driver_answer(struct root *root, struct process_group *group);
