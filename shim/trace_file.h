/* Appending to the trace. No descriptor is held, since the program may close or reuse any. The one
 * global here is the trace's last known size, so a vfork child may call all of it. */
#ifndef SHIM_TRACE_FILE_H
#define SHIM_TRACE_FILE_H

#include "run.h"

/* As the trace fills, it gives up the lighter records, and keeps its last quarter for CUDA's. */
enum weight {
    ROUTINE, /* loads that succeed, and system programs; kept up to half of the cap */
    NOTABLE, /* other failures, and other programs; up to three quarters */
    VITAL,
};

/* False if the lines were lost. */
bool trace_append(const char *lines, size_t length);
/* Looks at the size, which other processes may have changed. */
uint64_t trace_measure(void);
/* By the size at the last append or measure. */
bool trace_has_room(enum weight weight);
/* The record that says what the trace is giving up at its present size; "" while it keeps all. */
const char *trace_thinning_record(void);
/* Creates nothing. */
bool trace_exists(void);
/* False if no trace could be written. */
bool trace_find_path(char path[RUN_PATH_SIZE]);

#endif
