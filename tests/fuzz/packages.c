#include "system/packages.h"

#include "fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes text = {(const char *)data, size};
    struct package_index index = {.root = "/prefix"};
    parse_record(&index, NEW(struct package, .manager = "pip", .name = "one"), text);
    parse_conda_meta(&index, NEW(struct package, .manager = "conda", .name = "two"), text);
    EACH (listed, index.libraries)
        REQUIRE(*listed->path == '/' && map_get(&index.by_path, listed->path));
    arena_reset();
    return 0;
}
