#include "unit.h"

#include "system/loader/ld_cache.h"

#if defined(__x86_64__)
#define NATIVE_FLAGS 0x0303
#else
#define NATIVE_FLAGS 0x0A03
#endif
#define I386_FLAGS 0x0003

/* The old format, whose strings are counted from the end of the entries. */
struct cache_file {
    char magic[12];
    uint32_t count;
    struct {
        uint32_t flags, name, path;
    } entries[3];
    char strings[32];
};

static struct cache_file example(void)
{
    return (struct cache_file){"ld.so-1.7.0",
                               3,
                               {{I386_FLAGS, 3, 0}, {NATIVE_FLAGS, 3, 8}, {NATIVE_FLAGS, 3, 16}},
                               "/a/x.so\0/b/x.so\0/c/x.so"};
}

static const char *paths_in(struct cache_file file)
{
    const struct ld_cache *cache = ld_cache_parse((struct bytes){(char *)&file, sizeof file - 1});
    string_list paths = {0};
    for (const struct cache_entry *entry = map_get(&cache->by_name, "x.so"); entry;
         entry = entry->next)
        PUSH(paths, entry->path);
    return join(paths, " ");
}

TEST(native_entries_keep_their_order)
{
    assert_string_equal(paths_in(example()), "/b/x.so /c/x.so");
}

TEST(an_entry_that_points_outside_is_left_out)
{
    struct cache_file file = example();
    file.entries[1].path = UINT32_MAX;
    assert_string_equal(paths_in(file), "/c/x.so");
}

TEST(a_count_past_the_end_voids_the_cache)
{
    struct cache_file file = example();
    file.count = UINT32_MAX;
    assert_string_equal(paths_in(file), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(native_entries_keep_their_order),
        cmocka_unit_test(an_entry_that_points_outside_is_left_out),
        cmocka_unit_test(a_count_past_the_end_voids_the_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
