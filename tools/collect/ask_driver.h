/* Whether the report of a traced run has to ask the driver, and the quickest way that will do. */
#ifndef COLLECT_ASK_DRIVER_H
#define COLLECT_ASK_DRIVER_H

#include "model/snapshot.h"
#include "system/root.h"

/* Nothing in the run gives cause to judge its libraries' device code. */
bool can_spare_device_code(const struct process_group *group);
/* Needs only the group's requests, so that the answer comes while the libraries are read. */
void start_asking_driver(struct root *root, const struct process_group *group);
/* For a finished group. Adds the device code too, if it was spared and can now be judged. */
void add_driver_answer(struct root *root, struct process_group *group);

#endif
