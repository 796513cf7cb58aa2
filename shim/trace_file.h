/* Appending to the trace. No descriptor is held, since the program may close or reuse any. A vfork
 * child may call all of it: nothing here changes what its parent relies on. */
#pragma once

#include "run.h"

/* As the trace fills, it drops the records of lower priority. Its last quarter is kept for
 * CUDA's. */
enum priority {
    PRIORITY_LOW,    /* loads that succeed, and system programs; kept up to half of the cap */
    PRIORITY_MEDIUM, /* other failures, and other programs; up to three quarters */
    PRIORITY_HIGH,
};

/* False if the lines were lost. */
bool trace_append(const char *lines, size_t length);
/* As trace_append, but the lines may wait in a batch (see mapped_batch.h). */
bool trace_append_batched(long pid, const char *lines, size_t length);
/* Moves the records that wait in a batch, or in the pending file, to the trace. */
void trace_flush(void);
/* Reads the trace's size, which other processes may have changed. */
uint64_t trace_read_size(void);
/* Goes by the size that the last append or trace_read_size() found. */
bool trace_has_room(enum priority priority);
/* The "thinned" record that says what the trace drops at its present size; "" while it drops
 * nothing. */
const char *trace_thinning_record(void);
/* Unlike the other functions, this does not create the trace. */
bool trace_exists(void);
/* False if no trace could be written. */
bool trace_find_path(char path[RUN_PATH_SIZE]);
/* True if the trace's file is there, but is not this user's. `path` is scratch space. */
bool trace_has_other_owner(char path[RUN_PATH_SIZE]);
