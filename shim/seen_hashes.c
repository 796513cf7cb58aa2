#include "seen_hashes.h"

#include "syscalls.h"

#define FIRST_SLOTS 8192UL
#define GROWTH_BITS 3
#define LEVELS 4 /* the last has 4 million slots */
#define PROBES 16

/* The set is a series of hash tables, each larger than the last. The low bits of a hash choose a
 * slot, which stores its high 32 bits. If PROBES slots in a row are taken, the hash goes to the
 * next table, which is mapped only then. Nothing ever moves, so no lock is needed. */
struct set {
    uint32_t first[FIRST_SLOTS];
    uint32_t *later[LEVELS];
};

static struct set lookups, events;

static uint32_t *level_of(struct set *set, unsigned level, size_t slots)
{
    uint32_t *held = level ? __atomic_load_n(&set->later[level], __ATOMIC_ACQUIRE) : set->first;
    uint32_t *fresh = held ? NULL : scratch_map(slots * sizeof *fresh);
    if (fresh && __atomic_compare_exchange_n(&set->later[level], &held, fresh, false,
                                             __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return fresh;
    scratch_unmap(fresh, slots * sizeof *fresh);
    return held;
}

static inline enum dedup_result find_in_set(struct set *set, uint64_t hash, bool adds)
{
    uint32_t mark = (uint32_t)(hash >> 32) | 1;
    for (unsigned level = 0; level < LEVELS; level++) {
        size_t count = FIRST_SLOTS << (GROWTH_BITS * level);
        uint32_t *slots = level_of(set, level, count);
        for (uint64_t probe = 0; slots && probe < PROBES; probe++) {
            uint32_t *slot = &slots[(hash + probe) & (count - 1)];
            uint32_t held = __atomic_load_n(slot, __ATOMIC_RELAXED);
            if (!held && (!adds || __atomic_compare_exchange_n(slot, &held, mark, false,
                                                               __ATOMIC_RELAXED, __ATOMIC_RELAXED)))
                return SEEN_FIRST;
            if (held == mark)
                return SEEN_BEFORE;
        }
    }
    return SEEN_UNKNOWN;
}

enum dedup_result dedup_lookup(uint64_t hash)
{
    return find_in_set(&lookups, hash, true);
}

enum dedup_result dedup_event(uint64_t hash)
{
    return find_in_set(&events, hash, true);
}

bool was_event_seen(uint64_t hash)
{
    return find_in_set(&events, hash, false) == SEEN_BEFORE;
}
