#ifndef SHIM_EXIT_HOOKS_H
#define SHIM_EXIT_HOOKS_H

/* Called from the shim's constructor, so that the handler runs after every destructor. */
void watch_exit(void);

#endif
