/* Records how the process ends. */
#ifndef SHIM_EXIT_HOOKS_H
#define SHIM_EXIT_HOOKS_H

/* Registers the shim's exit handler. That is done before main, so it runs after every
 * destructor. */
void watch_exit(void);

#endif
