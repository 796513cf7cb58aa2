#include "trace/hearing.h"

/* Several times what the shim writes. */
#define LONGEST_OUTPUT (64UL << 10)
#define MOST_DRIVER_ERRORS 1024

/* Where that offset of the whole output lies in the piece that begins at `at`. */
static size_t offset_in(const json_t *record, const char *key, long at, size_t length)
{
    long offset = json_get_integer(record, key);
    if (offset <= at)
        return 0;
    return (size_t)(offset - at) < length ? (size_t)(offset - at) : length;
}

void add_output(struct traced_process *process, const json_t *record)
{
    const char *text = or_else(json_get_text(record, "text"), "");
    long at = json_get_integer(record, "at");
    if (at < 0 || at > 1L << 53 || process->output.length + strlen(text) > LONGEST_OUTPUT)
        return;
    if (at > process->output_end) {
        append(&process->output, "\n" OUTPUT_GAP "\n");
        append(&process->output, or_else(after(text, "\n"), text));
    } else {
        append(&process->output, text);
    }
    size_t length = strlen(text), from = offset_in(record, "redirected_at", at, length),
           to = offset_in(record, "redirected_end", at, length);
    if (from < to)
        append_bytes(&process->redirected_output, text + from, to - from);
    process->output_end = at + (long)length;
    process->opens_at_output = json_get_integer(record, "opens");
    process->serial_at_output = json_get_integer(record, "serial");
    process->lacks_end_of_output = json_get_integer(record, "more");
}

void add_driver_error(struct traced_process *process, const json_t *record)
{
    long id = json_get_integer(record, "id");
    const char *text = json_get_text(record, "text");
    struct logged_error *error = FIND(known, process->driver_errors, known->id == id);
    if (!error && text && process->driver_errors.count < MOST_DRIVER_ERRORS) {
        error =
            PUSH(process->driver_errors, NEW(struct logged_error, id, .text = format("%s", text)));
        for (size_t i = 0; i < COUNT(error->callers); i++)
            error->callers[i] =
                (uint64_t)json_integer_value(json_array_get(json_object_get(record, "callers"), i));
    }
    if (!error)
        return;
    error->count = (int32_t)json_get_integer(record, "count");
    error->serial = json_get_integer(record, "serial");
    error->opens = json_get_integer(record, "opens");
}
