/* Symbol lookups in CUDA libraries. Hits come by the hundred and are batched; the program may die
 * after a miss, so that is written at once. */
#pragma once

#include "text.h"

/* `version` is the one asked of cuGetProcAddress, or 0. */
void lookups_record(const char *library, const char *symbol, int version, bool found,
                    const void *caller);
/* Appends the batch to `records`, as one "hits" record, and empties it. */
void lookups_move_batch(struct buffer *records);
/* After a fork the batch is the parent's to write. */
void lookups_forget_batch(void);
