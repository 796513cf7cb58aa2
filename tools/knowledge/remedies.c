#include "knowledge/remedies.h"

// clang-format off
const struct remedy_row remedies[REMEDY_COUNT] = {
#define REMEDY(name, ...) [REMEDY_##name] = {.action = __VA_ARGS__},
#include "knowledge/remedies.def"
};

static const struct {
    enum counted_failure failures;
    enum remedy remedy;
    const char *threads;
} counted[] = {
#define REPORTS(failures, remedy, threads) {failures, REMEDY_##remedy, threads},
#include "knowledge/counted_reports.def"
};
// clang-format on

static int commonest_first(const void *left, const void *right)
{
    return (int)((const struct ranked_remedy *)right)->reports -
           (int)((const struct ranked_remedy *)left)->reports;
}

remedy_list remedies_for(enum counted_failure failure, const struct suspects *suspects)
{
    remedy_list ranked = {0};
    EACH_ROW (row, counted)
        if (row->failures & failure)
            PUSH(ranked, NEW(struct ranked_remedy, row->remedy, split(row->threads, " ").count));
    SORT(ranked, commonest_first);
    EACH_CAUSE (suspect, suspects->causes)
        EACH_ROW (row, remedies) {
            enum remedy remedy = (enum remedy)(row - remedies);
            if (FIND_ROW(cause, row->causes, *cause == *suspect) &&
                !ANY(each, ranked, each->remedy == remedy))
                PUSH(ranked, NEW(struct ranked_remedy, .remedy = remedy));
        }
    return ranked;
}
