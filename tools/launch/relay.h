/* Passes signals, stops and the terminal between a program and whoever started us, so that neither
 * notices us. */
#pragma once

#include "model/snapshot.h"

#include <sys/types.h>

struct relay;

/* As fork(), and sets `relay`. The child has the signal state that we were started with. `command`
 * is the program's name in our own arguments. */
pid_t fork_program(const char *command, struct relay **relay);
/* Passes each signal on, once, until the program ends. */
struct ending relay_until_end(struct relay *relay, bool *was_interrupted);
