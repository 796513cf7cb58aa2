/* Replays a process's loads in the loader model, and fills a group with what happens. */
#pragma once

#include "model/snapshot.h"
#include "system/root.h"
#include "trace/reader.h"

enum replay_mode {
    REPLAY_TRACE, /* where the trace and the model differ, the trace is right */
    REPLAY_CHECK, /* the model alone; also lists every undefined symbol */
    REPLAY_TRIAL, /* the model alone, with a fix applied; a load that really worked is kept */
};

struct replay_options {
    enum replay_mode mode;
    const struct traced_process *process; /* for REPLAY_TRACE */
    string_list *disagreements; /* for REPLAY_TRACE: gets a sentence for each difference */
};

/* Starts the group's program, and makes the requests in `script`. Those of the kinds REQUEST_START
 * and REQUEST_NEEDED are ignored, since the model makes its own. */
void replay(struct root *root, struct process_group *group, request_list script,
            struct replay_options options);
