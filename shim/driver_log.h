/* The driver's error log, which came with CUDA 12.9. No call is wrapped to hear it. */
#ifndef SHIM_DRIVER_LOG_H
#define SHIM_DRIVER_LOG_H

#include "system.h"

/* How many more handles may be asked whether they lead to the driver. */
extern int driver_log_tries INTERNAL;

/* For each file that is asked for, or found loaded. */
void driver_log_expect(const char *path);
/* Only while there are tries, and where a dlerror cannot be pending. It leaves none. */
void driver_log_listen_through(void *handle);
/* For a driver that the program is linked to: the first before any dlopen, the second in the
 * shim's constructor. */
void driver_log_find_linked(void);
void driver_log_listen_at_start(void);
/* After a dlclose. A driver that is loaded again has forgotten us. */
void driver_log_note_unload(void);

#endif
