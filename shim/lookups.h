/* Symbol lookups in CUDA libraries. Hits come by the hundred and are batched; a miss may be the
 * program's last act and is written at once. */
#ifndef SHIM_LOOKUPS_H
#define SHIM_LOOKUPS_H

#include "text.h"

/* `version` is the one asked of cuGetProcAddress, or 0. */
void lookups_record(const char *library, const char *symbol, int version, bool found,
                    const void *caller);
void lookups_move_batch(struct buffer *records);
/* After a fork the batch is the parent's to write. */
void lookups_forget_batch(void);

#endif
