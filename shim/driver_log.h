/* Registers a callback for the driver's error log, which came with CUDA 12.9. This wraps no
 * call. */
#pragma once

#include "syscalls.h"

/* How many more handles may be searched for the driver, since libcuda was last asked for. */
extern int driver_log_tries INTERNAL;

/* Call it for each CUDA file that is asked for or found loaded. If that is the driver, tries
 * begin. */
void driver_log_expect(const char *path);
/* Registers if the handle leads to the driver. This clears dlerror, so call it only where no error
 * can be pending, and only while there are tries left. */
void driver_log_register_through(void *handle);
/* These two handle a driver that the program is linked to. The first finds it, before any dlopen.
 * The second registers, in the shim's constructor. */
void driver_log_find_linked(void);
void driver_log_register_at_start(void);
/* Call it after a dlclose: a driver that is loaded again needs the callback registered again. */
void driver_log_note_unload(void);
