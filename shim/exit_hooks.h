#ifndef SHIM_EXIT_HOOKS_H
#define SHIM_EXIT_HOOKS_H

/* Registers the handler that runs last in exit. Called before main, so after every destructor. */
void watch_exit(void);

#endif
