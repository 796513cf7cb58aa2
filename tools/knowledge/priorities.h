/* Which cause is reported when the rules of several match one symptom. */
#pragma once

#include "knowledge/messages.h"

#define MOST_RANKS 24

/* Causes that can explain the same symptom, highest priority first. Two causes tie if they share a
 * rank, or if no list for the symptom's kind has both. */
struct priority_list {
    const char *title;
    enum symptom_kind kinds;
    enum cause ranks[MOST_RANKS][MOST_CAUSES_LISTED];
};

extern const struct priority_list priority_lists[];
extern const size_t priority_list_count;

/* True if `higher` comes before `lower` in a list for that kind of symptom. */
bool outranks_for(enum symptom_kind kind, enum cause higher, enum cause lower);
/* The same in any list: `higher` may be the real reason for what looks like `lower`. */
bool outranks(enum cause higher, enum cause lower);
