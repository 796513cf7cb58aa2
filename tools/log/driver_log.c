/* Parses the CUDA driver's log. The wording is that of drivers 575 and 580. */
#include "log/gpu_errors.h"

#include "base/demangle.h"
#include "base/pattern.h"
#include "knowledge/statuses.h"

#define RETURNING "Returning (?<status>\\d+) \\(\\w*\\) from (?<call>\\w+)"

struct driver_error *parse_driver_error(const char *lines)
{
    string_list reasons = {0};
    EACH (line, split(lines, "\n"))
        if (*line && !has_match(line, RETURNING))
            add_unique(&reasons, line);
    const char *kernel = first_capture(lines, "Kernel \\((?<name>[^ ]+)\\) ", "name");
    struct driver_error *error =
        NEW(struct driver_error, leading_number(first_capture(lines, RETURNING, "status")),
            first_capture(lines, RETURNING, "call"), demangle(kernel),
            .reason = reasons.count ? join(reasons, "; ") : NULL);
    if (!error->status && contains(lines, "Insufficient driver: ")) /* logged without a status */
        error->status = STATUS_INSUFFICIENT_DRIVER;
    return error;
}
