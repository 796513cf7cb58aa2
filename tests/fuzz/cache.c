#include "system/loader/ld_cache.h"

#include "fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct ld_cache *cache =
        ld_cache_parse((struct bytes){copy_text((const char *)data, size), size});
    EACH (entry, cache->entries)
        REQUIRE(map_get(&cache->by_name, entry->name) && strlen(entry->path) <= size);
    arena_reset();
    return 0;
}
