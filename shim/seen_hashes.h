/* A lock-free set of event hashes, so that a loop in the program does not grow the trace. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum dedup_result { SEEN_BEFORE, SEEN_FIRST, SEEN_UNKNOWN /* the set is full */ };

/* These add the hash, and say whether it was there. Lookups have a set of their own, so that a
 * flood of them cannot crowd out the loads. */
enum dedup_result dedup_lookup(uint64_t hash);
enum dedup_result dedup_event(uint64_t hash);
/* Does not add the hash. */
bool was_event_seen(uint64_t hash);
