/* A hook may run on a signal stack or a coroutine's, with a few hundred bytes to spare. Writing a
 * record takes kilobytes, so that is done on a stack of the shim's own. */
#pragma once

#include <stdbool.h>

/* Calls work(argument) with signals blocked. `work` must call none of the program's code. */
void on_own_stack(void (*work)(void *), void *argument);
bool is_under_valgrind(void);
