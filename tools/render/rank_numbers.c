/* The numbers of a job's ranks, as a list and as text. */
#include "render/report.h"

static int by_number(const void *left, const void *right)
{
    return (*(const long *)left > *(const long *)right) -
           (*(const long *)left < *(const long *)right);
}

rank_list ranks_of(member_list members)
{
    rank_list all = {0}, distinct = {0};
    EACH (member, members)
        if (member->rank >= 0)
            PUSH(all, &member->rank);
    SORT(all, by_number);
    EACH (rank, all)
        if (!distinct.count || *LAST(distinct) != *rank)
            PUSH(distinct, rank);
    return distinct;
}

const char *ranks_text(member_list members)
{
    enum { MOST_RANGES = 8 };
    rank_list ranks = ranks_of(members);
    string_list ranges = {0};
    for (size_t start = 0, end; start < ranks.count; start = end) {
        for (end = start + 1; end < ranks.count && *ranks.items[end] - 1 == *ranks.items[end - 1];)
            end++;
        PUSH(ranges, end - start > 1 ? format("%ld-%ld", *ranks.items[start], *ranks.items[end - 1])
                                     : format("%ld", *ranks.items[start]));
    }
    if (ranges.count > MOST_RANGES) {
        ranges.count = MOST_RANGES - 1;
        PUSH(ranges, format("... (%zu in all)", ranks.count));
    }
    struct map hosts = {0};
    const char *host = NULL;
    EACH (member, members)
        if (member->rank >= 0)
            map_add(&hosts, host = or_else(member->host, "an unknown host"));
    return ranks.count ? format("rank%s %s on %s", ranks.count > 1 ? "s" : "", join(ranges, ", "),
                                hosts.count > 1 ? format("%zu hosts", hosts.count) : host)
                       : NULL;
}
