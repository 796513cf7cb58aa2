/* PyTorch builds an extension under a file named "lock". Until release 2.11 at least, any other
 * process polls until that file is gone, and so waits for ever if the build was killed. */
#pragma once

#include "system/live_process.h"

/* The lock that the process is waiting for, or NULL. */
struct wait *wait_for_build_lock(const struct live_process *process);
