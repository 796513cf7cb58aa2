/* Finds the candidates that matter in few reruns, by binary search over the prefixes of a list. */
#include "search/searcher.h"

candidate_list joined(candidate_list first, candidate_list second)
{
    candidate_list both = {0};
    PUSH_ALL(both, first);
    PUSH_ALL(both, FILTER(each, second, !ANY(known, first, equal(key_of(known), key_of(each)))));
    return both;
}

static candidate_list prefix_of(candidate_list list, size_t count)
{
    return (candidate_list){list.items, .count = count};
}

bool add_lead(struct searcher *searcher, const struct rerun *rerun,
              const struct candidate *candidate, bool is_doubtful)
{
    if ((rerun->outcome != RERUN_OTHER_ERROR && rerun->outcome != RERUN_TIMED_OUT) ||
        ANY(lead, searcher->leads, equal(lead->rerun->signature, rerun->signature)))
        return false;
    PUSH(searcher->leads, NEW(struct lead, rerun, candidate, .is_doubtful = is_doubtful));
    return true;
}

/* Every prefix of `pool` is tried between `before` and `after`. */
struct bisection {
    candidate_list before, pool, after;
    const char *signature; /* what a prefix must get away from; NULL if it must pass */
};

static candidate_list set_for(const struct bisection *bisection, size_t count)
{
    return joined(joined(bisection->before, prefix_of(bisection->pool, count)), bisection->after);
}

static bool is_enough(const struct bisection *bisection, const struct rerun *rerun)
{
    return bisection->signature ? !equal(rerun->signature, bisection->signature)
                                : rerun->outcome == RERUN_PASSED;
}

/* The length of the shortest prefix that is enough. The whole pool is, and none of it is not. */
static size_t shortest_prefix(struct searcher *searcher, const struct bisection *bisection)
{
    size_t too_few = 0, enough = bisection->pool.count;
    for (size_t count = 1; count < enough; count++) {
        const struct rerun *known = known_rerun(searcher, set_for(bisection, count));
        if (known)
            *(is_enough(bisection, known) ? &enough : &too_few) = count;
    }
    while (enough - too_few > 1 && !must_stop(searcher)) {
        /* Rounds so that the first and last candidates, which take a run more, are found soonest.
         */
        size_t count = too_few + (enough - too_few + (too_few > 0)) / 2;
        const struct rerun *rerun = try_candidates(searcher, set_for(bisection, count));
        *(is_enough(bisection, rerun) ? &enough : &too_few) = count;
    }
    return enough;
}

/* Of several entries that have a missed file, only the last counts: the others may hide that copy.
 */
static candidate_list needed_among(candidate_list candidates, const struct run *run)
{
    candidate_list needed = {0};
    string_list missed = {0};
    for (size_t i = candidates.count; i-- > 0;)
        if (add_unique(&missed, what_is_missed(candidates.items[i], run)))
            PUSH(needed, candidates.items[i]);
    return needed;
}

/* It first tries the whole pool. If that gives another error, it finds the candidate that makes the
 * difference, and tries that alone. If it is needed, or the first of two culprits, the search goes
 * on without it, and keeps it as a lead. */
void search_pool(struct searcher *searcher, const struct lead *lead, candidate_list pool)
{
    struct bisection bisection = {lead->rerun->candidates, .signature = lead->rerun->signature};
    pool = FILTER(each, pool,
                  !ANY(other, searcher->leads,
                       other->candidate && equal(key_of(other->candidate), key_of(each))));
    while (pool.count && !searcher->best && !must_stop(searcher)) {
        bisection.pool = pool;
        const struct rerun *all = try_candidates(searcher, set_for(&bisection, pool.count));
        candidate_list needed =
            needed_among(FILTER(each, pool, each->entry || is_enough(&bisection, all)), &all->run);
        if (needed.count) {
            pool = FILTER(each, pool, !CONTAINS(needed, each));
            continue;
        }
        if (searcher->best || !is_enough(&bisection, all))
            return;
        size_t count = shortest_prefix(searcher, &bisection);
        const struct candidate *decisive = pool.items[count - 1];
        const struct rerun *rerun =
            searcher->best ? searcher->best : try_with(searcher, lead, decisive);
        if (!is_enough(&bisection, rerun))
            rerun = try_candidates(searcher, set_for(&bisection, count));
        if (!what_is_missed(decisive, &rerun->run))
            add_lead(searcher, rerun, decisive, true);
        pool = FILTER(each, pool, each != decisive);
    }
}

void try_each(struct searcher *searcher, const struct lead *lead, candidate_list pool)
{
    EACH (candidate, pool) {
        if (searcher->best || must_stop(searcher))
            return;
        const struct rerun *rerun = try_with(searcher, lead, candidate);
        if (!what_is_missed(candidate, &rerun->run) && add_lead(searcher, rerun, candidate, false))
            return;
    }
}

/* The last candidate of the shortest prefix that passes is needed. If those that were found so are
 * not enough by themselves, another one is before them. */
void narrow_best(struct searcher *searcher)
{
    struct bisection bisection = {.pool = searcher->best->candidates};
    while (bisection.pool.count) {
        size_t count = shortest_prefix(searcher, &bisection);
        if (must_stop(searcher))
            return;
        bisection.after =
            joined(LIST_OF(candidate_list, bisection.pool.items[count - 1]), bisection.after);
        bisection.pool.count = count - 1;
        const struct rerun *rerun = try_candidates(searcher, bisection.after);
        if (rerun->outcome == RERUN_PASSED) {
            searcher->best = rerun;
            return;
        }
    }
}
