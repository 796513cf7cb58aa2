#include "seen.h"

#include <stdbool.h>

#define SLOTS 8192
#define PROBES 64

/* Thirteen bits of a hash choose the slot, and 32 others are kept in it. */
static uint32_t lookups[SLOTS], events[SLOTS * 2];

static enum sighting see(uint32_t *slots, uint64_t mask, uint64_t hash)
{
    uint32_t mark = (uint32_t)(hash >> 32) | 1;
    for (uint64_t probe = 0; probe < PROBES; probe++) {
        uint32_t *slot = &slots[(hash + probe) & mask];
        uint32_t held = __atomic_load_n(slot, __ATOMIC_RELAXED);
        if (!held && __atomic_compare_exchange_n(slot, &held, mark, false, __ATOMIC_RELAXED,
                                                 __ATOMIC_RELAXED))
            return SEEN_FIRST;
        if (held == mark)
            return SEEN_BEFORE;
    }
    return SEEN_UNKNOWN;
}

enum sighting see_lookup(uint64_t hash)
{
    return see(lookups, SLOTS - 1, hash);
}

enum sighting see_event(uint64_t hash)
{
    return see(events, SLOTS * 2 - 1, hash);
}
