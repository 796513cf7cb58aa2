/* Helper threads. Their work may allocate in the arena, and must use no pattern and no cache. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

/* How many processors this process may use beside the one that it runs on. */
size_t spare_processors(void);
/* The thread blocks every signal but SIGBUS, which it gets if a mapped file shrinks. */
bool start_thread(pthread_t *thread, void *(*work)(void *), void *argument);
/* Calls `work` once for each index below `count`, in any order, and returns when all are done. */
void for_each_in_parallel(size_t count, void (*work)(void *context, size_t index), void *context);
