#include "collect/heard.h"

#include "collect/observed.h"
#include "knowledge/libraries.h"
#include "log/decode.h"
#include "log/driver_log.h"

/* The first file past the driver and the runtime. */
static const char *caller_of(const struct traced_process *process, const struct logged_error *error)
{
    EACH_ROW (address, error->callers) {
        const char *path = object_at(process, *address);
        if (!is_driver_library(path) && !equal(library_stem(path), "libcudart"))
            return path;
    }
    return NULL;
}

static int earliest_first(const void *left, const void *right)
{
    long first = ((const struct logged_error *)left)->serial,
         second = ((const struct logged_error *)right)->serial;
    return (first > second) - (first < second);
}

void add_what_was_heard(struct process_group *group, const struct traced_process *process)
{
    if (process->output.length)
        group->output = decode_log((struct bytes){process->output.data, process->output.length});
    group->lacks_end_of_output = process->lacks_end_of_output;
    group->loaded_after_output = group->output && process->opens > process->opens_at_output;
    group->end_order = group->output ? process->end_order : 0;
    group->hears_driver = process->hears_driver;

    SORT(process->driver_errors, earliest_first);
    EACH (logged, process->driver_errors) {
        struct driver_error *error = parse_driver_error(logged->text);
        error->by = caller_of(process, logged);
        error->count = logged->count;
        error->has_later_load = process->opens > logged->opens;
        /* The same failure, from another place in the same file. */
        driver_error_list others = {0};
        EACH (earlier, group->driver_errors) {
            if (is_same_driver_error(earlier, error))
                error->count += earlier->count;
            else
                PUSH(others, earlier);
        }
        PUSH(others, error);
        group->driver_errors = others;
    }
}
