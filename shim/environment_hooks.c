/* Records changes to the variables that decide a load. Watching the calls is safe; reading
 * environ from a dl* hook is not, while another thread may be reallocating it. */
#include "next.h"
#include "process.h"
#include "record.h"
#include "system.h"

#include <stdlib.h>
#include <unistd.h>

static const char watched[][24] = {"LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES"};

/* `text` is a name or an assignment. Returns the result of the call that it came from. */
static int note_change(int result, const char *text, const char *value)
{
    static uint64_t last_values[sizeof watched / sizeof *watched];
    static unsigned recorded;
    enum { MOST_RECORDED = 256 }; /* a program may switch GPUs in a loop */
    for (size_t i = 0; result == 0 && i < sizeof watched / sizeof *watched; i++) {
        const char *rest = trace_after_prefix(text, watched[i]);
        if (!rest || (*rest && *rest != '='))
            continue;
        if (*rest == '=')
            value = rest + 1;
        uint64_t hash = hash_text(1, value);
        if (hash == last_values[i] || recorded >= MOST_RECORDED)
            continue;
        last_values[i] = hash;
        recorded++;
        struct buffer records = event_begin("setenv");
        record_text(&records, "name", watched[i]);
        record_text(&records, "value", value);
        event_end(&records);
    }
    return result;
}

EXPORTED int setenv(const char *name, const char *value, int replace)
{
    int result = NEXT(setenv)(name, value, replace);
    return note_change(result, name, result == 0 && !replace ? variable_in(environ, name) : value);
}

EXPORTED int putenv(char *assignment)
{
    return note_change(NEXT(putenv)(assignment), assignment, NULL);
}

EXPORTED int unsetenv(const char *name)
{
    return note_change(NEXT(unsetenv)(name), name, NULL);
}
