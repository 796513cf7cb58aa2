#ifndef SHIM_EXIT_HOOKS_H
#define SHIM_EXIT_HOOKS_H

/* Called from the shim's constructor, so that the handler runs after every destructor. */
void watch_exit(void);
/* Lets the report come before the destructors. It allocates and takes the loader's lock, once, so
 * call it only just before a dlopen, which does both anyway. */
void watch_start_of_exit(void);

#endif
