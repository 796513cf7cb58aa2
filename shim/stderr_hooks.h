/* Hooks the functions that write to standard error. */
#ifndef SHIM_STDERR_HOOKS_H
#define SHIM_STDERR_HOOKS_H

/* Does nothing the second time, or where the run is not ready. */
void start_copying_stderr(void);

#endif
