/* The order of a process's loads: how far it got, and which failures it recovered from. */
#pragma once

#include "base/map.h"
#include "knowledge/libraries.h"
#include "model/snapshot.h"

struct timeline {
    const struct snapshot *snapshot;
    const struct process_group *group;
    struct map last_successes; /* by name, and by caller and stem: a place in `group->requests` */
    struct map last_attempts;  /* by name: the last dlopen */
    enum optionality *optionality; /* for each request: whether it lacks an optional library */
    long last_progress;      /* the index of the last request that shows the program going on */
    long last_failed_dlopen; /* an index too; 0, that of the start-up, if none failed */
};

struct timeline timeline_of(const struct snapshot *snapshot, const struct process_group *group);
/* True if the process made no progress after the fault, or could not start. */
bool came_last(const struct timeline *timeline, const struct fault *fault);
/* True if the fault's load is the last one that failed, or another try for the same library. */
bool is_in_last_failed_load(const struct timeline *timeline, const struct fault *fault);
/* True if the process got the library after all: by another name, by a retry, or after an exec. */
bool has_recovered(const struct timeline *timeline, const struct fault *fault);
bool has_recovered_after_exec(const struct timeline *timeline, const struct fault *fault);
