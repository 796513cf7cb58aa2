/* A process of ours that works beside the program. It is no child of the program's, and is in a
 * session of its own, so that neither job control nor a signal to the job reaches it. */
#pragma once

#include <sys/types.h>

/* As fork(). The helper has only standard error and `kept`, which may be -1, and dies with us. */
pid_t fork_helper(int kept);
/* Ends the helper and its children. Does nothing unless the pid is positive. */
void end_helper(pid_t helper);
