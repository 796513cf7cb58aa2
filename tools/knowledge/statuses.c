#include "knowledge/statuses.h"

static const struct cuda_status statuses[] = {
#define STATUS(name, value, ...) {.number = value, __VA_ARGS__},
#include "knowledge/statuses.def"
};

const struct cuda_status *cuda_status(long number)
{
    static const struct cuda_status unlisted;
    return FIND_ROW(status, statuses, status->number == number) ?: &unlisted;
}

const char *cuda_status_text(long number)
{
    const char *meaning = cuda_status(number)->meaning;
    return meaning ? format("%ld (%s)", number, meaning) : format("%ld", number);
}
