/* Each of these fills one part of a process group from what a text states. */
#pragma once

#include "log/paste/statements.h"
#include "model/snapshot.h"

/* The system, the driver, the GPUs and the variables. */
void read_machine(struct process_group *group, struct paste *paste, statement_list statements,
                  const char *text);
/* Python, its packages and its frameworks. The machine must have been read. */
void read_packages(struct process_group *group, struct paste *paste, statement_list statements);
