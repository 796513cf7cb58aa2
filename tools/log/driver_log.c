/* The wording is that of drivers 575 and 580. */
#include "log/driver_log.h"

#include "base/demangle.h"
#include "base/pattern.h"
#include "knowledge/statuses.h"

#define RETURNING "Returning (?<status>\\d+) \\(\\w*\\) from (?<call>\\w+)"

/* Failures that are logged without a status. */
static const struct {
    const char *pattern;
    long status;
} lone_reasons[] = {
    {"Insufficient driver: ", STATUS_INSUFFICIENT_DRIVER},
};

struct driver_error *parse_driver_error(const char *lines)
{
    string_list all = split(lines, "\n"), reasons = {0};
    EACH (line, all)
        if (*line && !has_match(line, RETURNING))
            add_unique(&reasons, line);
    const char *kernel = first_capture(lines, "Kernel \\((?<name>[^ ]+)\\) ", "name");
    struct driver_error *error =
        NEW(struct driver_error, leading_number(first_capture(lines, RETURNING, "status")),
            first_capture(lines, RETURNING, "call"), kernel ? demangle(kernel) : NULL,
            .reason = reasons.count ? join(reasons, "; ") : NULL);
    EACH_ROW (row, lone_reasons)
        if (!error->status && has_match(lines, row->pattern))
            error->status = row->status;
    return error;
}
