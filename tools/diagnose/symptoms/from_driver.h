/* The symptoms that concern the driver and the GPU. */
#pragma once

#include "diagnose/symptoms/group_symptoms.h"

/* The libcuda in use, unless it is known to work; and a function that it lacked at the end. */
void add_driver(struct group_symptoms *found);
/* Each file that has kernels, for each GPU; and the failed call in the driver's log that matters.
 */
void add_device_code_and_driver_error(struct group_symptoms *found);
void add_failed_verification(struct group_symptoms *found);
