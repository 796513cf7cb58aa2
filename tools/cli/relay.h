/* Standing between a program and whoever started us, so that neither notices. */
#ifndef CLI_RELAY_H
#define CLI_RELAY_H

#include "model/snapshot.h"

#include <sys/types.h>

/* Blocks the signals that are to be passed on. In the child, returns 0 with the signal mask and
 * dispositions that we were started with. */
pid_t fork_program(void);
/* Closes what we inherited, but standard error and `output`, so that only the program holds it. */
void release_descriptors(const char *output);
/* Passes each signal on, once, until the program ends. `command` lies in our own arguments. */
struct ending relay_until_end(pid_t program, const char *command, bool *was_interrupted);
/* `cleanup` runs before a signal ends this process, so it must be safe in a handler. */
void before_ending(void (*cleanup)(void));
/* Ends this process as the program ended, by the same signal if need be. */
int pass_on_ending(struct ending ending);

#endif
