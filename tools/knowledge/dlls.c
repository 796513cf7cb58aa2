#include "knowledge/dlls.h"

#include "base/pattern.h"
#include "knowledge/libraries.h"

/* Source: the files of NVIDIA's wheels and installers for Windows. A number of one or two digits is
 * the soname's, except that "90" is 9.0; one of three digits has the minor release too. */
const char *soname_for(const char *name)
{
    struct search search =
        search_for("^(?<stem>[\\w-]+?)((64)?_(?<number>\\d{1,3})(_0)?)?\\.dll$", or_else(name, ""));
    if (!find_next(&search))
        return name;
    const char *stem = captured(&search, "stem"), *digits = captured(&search, "number");
    if (matches_any(stem, "nvcuda nvml"))
        return equal(stem, "nvml") ? "libnvidia-ml.so.1" : DRIVER_SONAME;
    int number = leading_number(digits);
    bool is_bare_major = number >= 120 && number % 10 == 0 && !contains(stem, "builtins");
    if (number >= 50)
        digits =
            is_bare_major ? format("%d", number / 10) : format("%d.%d", number / 10, number % 10);
    const char *soname = format("lib%s.so%s", stem, if_known(".", digits, ""));
    return is_cuda_library(soname) ? soname : name;
}
