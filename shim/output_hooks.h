#ifndef SHIM_OUTPUT_HOOKS_H
#define SHIM_OUTPUT_HOOKS_H

/* Does nothing the second time, or where the run is not ready. */
void listen_to_stderr(void);

#endif
