/* Records one dlopen, from the attempt to its outcome. */
#pragma once

#include <link.h>
#include <stdbool.h>

struct request {
    uint64_t id;             /* 0 for none */
    long pid;                /* a fork inherits the request but must not answer for it */
    uint64_t file_name_hash; /* set where an error has to name the file to count; else 0 */
    const void *caller;
    int flags;
    bool is_cuda, in_other_namespace, known_failed;
    bool is_frequent_repeat; /* the name was asked for before, and is unlikely to load anything */
    bool is_in_streak;       /* if it succeeds, that is written only with the next record */
    bool is_deferred;        /* it is written to the trace only if it fails */
};

/* Records the attempt. Call it only if run_ready(). */
struct request request_begin(const char *name, int flags, const void *caller,
                             bool in_other_namespace);
/* Records a success. `handle` is NULL if it came from another preload, and so may be no link
 * map. */
void request_opened(struct request request, const struct link_map *handle);
/* Records a failure whose text the program has yet to read with dlerror. */
void request_failed(struct request *request, const char *name);
/* Records the outcome late, at the next dl* call. `error` is what dlerror returned. */
void request_settle(struct request request, const char *error);
