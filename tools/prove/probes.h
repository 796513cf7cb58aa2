/* Tries a change for real, in a probe: a child process that runs the vendor's code. */
#pragma once

#include "prove/trial.h"

/* For a change to LD_* that has passed its replay. */
void try_loading(struct trial *trial);
/* For a change to the variables that the driver reads, such as CUDA_VISIBLE_DEVICES. */
void try_starting_driver(struct trial *trial);
