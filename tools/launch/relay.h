/* Passes signals and stops between a program and whoever started us, so that neither notices us. */
#pragma once

#include "launch/signal_monitor.h"
#include "launch/terminal.h"
#include "model/snapshot.h"

struct relay {
    pid_t program;
    bool has_own_group; /* the program leads a process group, as it would have untraced */
    struct monitor monitor;
    struct terminal terminal;
};

/* As fork: `program` is 0 in the child, which has the signal state that we were started with, and
 * negative on failure. `command` is the program's name in our own arguments. */
struct relay fork_program(const char *command);
/* Passes each signal on, once, until the program ends. */
struct ending relay_until_end(struct relay relay, bool *was_interrupted);
