/* What we inherited from whoever started us, and pass on to the program unchanged. */
#pragma once

#include <stdbool.h>

/* Blocks every signal in every thread. The first call saves the mask and the ignored signals. */
void block_signals(void);
/* For a child that is about to become the program. */
void restore_inherited_signals(void);
bool was_ignored_at_start(int number);
/* Leaves the inherited descriptors to the program: closes all but stderr and `output`. */
void release_descriptors(const char *output);
