/* Records changes to the variables that decide a load or the use of a GPU. Watching the calls is
 * safe; reading environ from a dl* hook is not, while another thread may be reallocating it. */
#include "next_definition.h"
#include "own_stack.h"
#include "process.h"
#include "record.h"
#include "syscalls.h"

#include <stdlib.h>
#include <unistd.h>

static const char watched[][24] = {TRACE_WATCHED_VARIABLES};

enum { WATCHED_COUNT = sizeof watched / sizeof *watched };

/* `text` is a name or an assignment. Returns WATCHED_COUNT for any other variable. */
static size_t watched_index(const char *text)
{
    size_t index = 0;
    while (index < WATCHED_COUNT && !text_equal(text, watched[index]) &&
           !variable_value(text, watched[index]))
        index++;
    return index;
}

struct change {
    const char *name, *value;
};

static void record_change(void *argument)
{
    const struct change *change = argument;
    if (!process_register(PRIORITY_MEDIUM))
        return;
    struct buffer records = records_open_large();
    record_begin(&records, "setenv");
    record_text(&records, "name", change->name);
    record_text(&records, "value", change->value);
    event_end(&records);
}

static void note_change(size_t index, const char *value)
{
    static uint64_t last_values[WATCHED_COUNT];
    static unsigned recorded[WATCHED_COUNT];
    enum { MOST_RECORDED = 256 }; /* a program may switch GPUs in a loop */
    uint64_t hash = hash_text(1, value);
    if (hash == last_values[index] || recorded[index] >= MOST_RECORDED)
        return;
    last_values[index] = hash;
    recorded[index]++;
    on_own_stack(record_change, &(struct change){watched[index], value});
}

EXPORTED int setenv(const char *name, const char *value, int replace)
{
    int result = NEXT(setenv)(name, value, replace);
    size_t index = result == 0 ? watched_index(name) : WATCHED_COUNT;
    if (index < WATCHED_COUNT)
        note_change(index, replace ? value : variable_in(environ, name));
    return result;
}

EXPORTED int putenv(char *assignment)
{
    int result = NEXT(putenv)(assignment);
    size_t index = result == 0 ? watched_index(assignment) : WATCHED_COUNT;
    if (index < WATCHED_COUNT)
        note_change(index, variable_value(assignment, watched[index]));
    return result;
}

EXPORTED int unsetenv(const char *name)
{
    int result = NEXT(unsetenv)(name);
    size_t index = result == 0 ? watched_index(name) : WATCHED_COUNT;
    if (index < WATCHED_COUNT)
        note_change(index, NULL);
    return result;
}

EXPORTED int clearenv(void)
{
    bool was_set[WATCHED_COUNT];
    for (size_t index = 0; index < WATCHED_COUNT; index++)
        was_set[index] = variable_in(environ, watched[index]);
    int result = NEXT(clearenv)();
    for (size_t index = 0; result == 0 && index < WATCHED_COUNT; index++)
        if (was_set[index])
            note_change(index, NULL);
    return result;
}
