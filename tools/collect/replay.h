/* Replays a process's loads in the loader model, and fills a group with what happens. */
#pragma once

#include "collect/mapped_files.h"

enum replay_mode {
    REPLAY_TRACE, /* where the trace and the model differ, the trace is right */
    REPLAY_CHECK, /* the model alone; also lists every undefined symbol */
    REPLAY_TRIAL, /* the model alone, with a fix applied; a load that really worked is kept */
};

/* Starts the group's program, and makes the requests in `script`, which replace the group's. Those
 * of the kinds REQUEST_START and REQUEST_NEEDED are ignored, since the model makes its own.
 * `mapped` is NULL except in REPLAY_TRACE. */
void replay(struct root *root, struct process_group *group, request_list script,
            enum replay_mode mode, struct mapped_files *mapped);
