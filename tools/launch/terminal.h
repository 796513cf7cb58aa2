/* Where the program has a process group of its own, that and ours make one job to the shell. Only
 * one of them can be the terminal's foreground group: the program's, or the last to need it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct terminal {
    int descriptor; /* negative if there is no terminal, or only one group */
    pid_t program_group, owner;
};

struct terminal open_terminal(pid_t program_group);
/* Makes `group` the owner. False if the job is in the background; then the group gets the terminal
 * later. */
bool give_terminal(struct terminal *terminal, pid_t group);
/* Takes the terminal back from the program's group. */
void close_terminal(struct terminal *terminal);
