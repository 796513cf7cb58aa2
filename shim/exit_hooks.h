/* Records how the process ends. */
#pragma once

/* Registers the shim's exit handler. That is done before main, so it runs after every
 * destructor. */
void watch_exit(void);
