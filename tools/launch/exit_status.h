/* Ends this process with the program's exit status, or by the signal that ended it. */
#pragma once

#include "model/snapshot.h"

/* For when the program is over. From then on a signal, or a crash of ours, may cost the report, but
 * does not change the status. */
void protect_exit_status(struct ending ending);
/* `cleanup` runs before a signal ends this process, so it must be safe in a handler. */
void before_ending(void (*cleanup)(void));
/* Returns the program's exit status, or ends this process by the program's signal. */
int pass_on_ending(struct ending ending);
