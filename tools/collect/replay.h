/* Replays a process's loads in the loader model, and fills a group with what happens. */
#ifndef COLLECT_REPLAY_H
#define COLLECT_REPLAY_H

#include "model/snapshot.h"
#include "system/root.h"
#include "trace/reader.h"

enum replay_mode {
    REPLAY_TRACE, /* what the trace saw wins over the model */
    REPLAY_CHECK, /* the model alone; also lists every undefined symbol */
    REPLAY_TRIAL, /* the model alone, under other variables; a load that worked is kept */
};

struct replay_options {
    enum replay_mode mode;
    const struct traced_process *process; /* for REPLAY_TRACE */
    string_list *disagreements;
};

/* `script` holds the requests to make; `needed` ones are ignored, since the model makes them. */
void replay(struct root *root, struct process_group *group, request_list script,
            struct replay_options options);

#endif
