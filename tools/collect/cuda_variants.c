#include "collect/cuda_variants.h"

#include "base/pattern.h"

#include <stdlib.h>

/* "cuda124", "cu12" or "cuda_12", as a word of the path below site-packages. */
#define TAG "(?<=[_./-])cu(da)?[_-]?(?<major>1\\d)(?<minor>\\d?)(?=[_./-])"

static int distance(const char *path, const char *cuda)
{
    enum { MINORS = 100, NEWEST = 20 };
    int major = leading_number(first_capture(path, TAG, "major")),
        minor = leading_number(first_capture(path, TAG, "minor"));
    return abs(major - (cuda ? leading_number(cuda) : NEWEST)) * MINORS +
           abs(minor - leading_number(after(cuda, ".")));
}

string_list chosen_variants(string_list paths, const struct python_environment *python)
{
    const struct framework *framework = FIND(each, python->frameworks, each->cuda);
    const char *cuda = framework ? framework->cuda : NULL;
    struct map nearest = {0}, family_of = {0};
    EACH (path, paths) {
        const char *inner = after(path, "-packages");
        /* NVIDIA's own directory holds the wheels of two CUDAs for two users. */
        if (!has_match(inner, TAG) || starts_with(inner, "/nvidia/"))
            continue;
        const char *family = replace_matches(inner, TAG, ""), *best = map_get(&nearest, family);
        map_put(&family_of, path, family);
        if (!best || distance(inner, cuda) < distance(after(best, "-packages"), cuda))
            map_put(&nearest, family, path);
    }
    string_list chosen = {0};
    EACH (path, paths)
        if (!map_get(&family_of, path) || map_get(&nearest, map_get(&family_of, path)) == path)
            PUSH(chosen, path);
    return chosen;
}
