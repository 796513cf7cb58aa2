/* A lock-free set of event hashes, so that a loop in the program does not grow the trace. */
#ifndef SHIM_SEEN_H
#define SHIM_SEEN_H

#include <stdbool.h>
#include <stdint.h>

enum sighting { SEEN_BEFORE, SEEN_FIRST, SEEN_UNKNOWN /* the set is full */ };

/* Lookups have a set of their own, so that a flood of them cannot crowd out the loads. */
enum sighting see_lookup(uint64_t hash);
enum sighting see_event(uint64_t hash);
/* Asks about an event, and does not add it. */
bool was_seen(uint64_t hash);

#endif
