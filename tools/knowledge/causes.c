#include "knowledge/causes.h"

const struct cause_row causes[CAUSE_COUNT] = {
#define CAUSE(name, ...) [CAUSE_##name] = {.code = __VA_ARGS__},
#include "knowledge/causes.def"
};

enum cause cause_with_code(const char *code)
{
    for (enum cause cause = NO_CAUSE + 1; cause < CAUSE_COUNT; cause++)
        if (equal(causes[cause].code, code))
            return cause;
    return NO_CAUSE;
}

size_t count_suspects(const struct suspects *suspects)
{
    size_t count = 0;
    EACH_CAUSE (cause, suspects->causes)
        count++;
    return count;
}

bool is_suspect(const struct suspects *suspects, enum cause cause)
{
    return cause && FIND_ROW(listed, suspects->causes, *listed == cause);
}

void add_suspect(struct suspects *suspects, enum cause cause)
{
    size_t count = count_suspects(suspects);
    if (count < MOST_CAUSES_LISTED && !is_suspect(suspects, cause))
        suspects->causes[count] = cause;
}
