#include "system/loader/ld_cache.h"

#include "system/architecture.h"

#include <errno.h>

#define OLD_MAGIC "ld.so-1.7.0"
#define NEW_MAGIC "glibc-ld.so.cache1.1"
#define OLD_HEADER_SIZE 16
#define NEW_HEADER_SIZE 48
#define OLD_ENTRY_SIZE 12
#define NEW_ENTRY_SIZE 24
#define LARGEST_CACHE (64UL << 20)

struct raw_entry {
    uint32_t flags, name, path, kernel_version;
    uint64_t capabilities;
};

static bool has_magic(struct bytes content, size_t at, const char *magic, size_t header_size)
{
    return content.data && at <= content.size && header_size <= content.size - at &&
           starts_with(content.data + at, magic);
}

static size_t count_at(struct bytes content, size_t at)
{
    uint32_t count;
    memcpy(&count, content.data + at, sizeof count);
    return count;
}

/* `first` is the offset of the entries, and `strings` what their own offsets count from. They are
 * read backwards, so that each name's chain is in the file's order. */
static void read_entries(struct ld_cache *cache, struct bytes content, size_t first, size_t count,
                         size_t entry_size, size_t strings)
{
    if (count > (content.size - first) / entry_size)
        return;
    for (size_t i = count; i-- > 0;) {
        struct raw_entry raw = {0};
        memcpy(&raw, content.data + first + i * entry_size, entry_size);
        if (raw.flags != NATIVE_FLAGS || strings + raw.name >= content.size ||
            strings + raw.path >= content.size)
            continue;
        const char *name = content.data + strings + raw.name;
        struct cache_entry *entry = NEW(struct cache_entry, name, content.data + strings + raw.path,
                                        raw.capabilities != 0, map_get(&cache->by_name, name));
        map_put(&cache->by_name, name, PUSH(cache->entries, entry));
    }
}

/* In the combined format, a new table follows the old one at the next multiple of 8. */
struct ld_cache *ld_cache_parse(struct bytes content)
{
    struct ld_cache *cache = NEW(struct ld_cache, 0);
    size_t old_count =
        has_magic(content, 0, OLD_MAGIC, OLD_HEADER_SIZE) ? count_at(content, 12) : 0;
    size_t old_end = old_count ? OLD_HEADER_SIZE + old_count * OLD_ENTRY_SIZE : 0;
    size_t start = (old_end + 7) & ~7UL;
    if (has_magic(content, start, NEW_MAGIC, NEW_HEADER_SIZE))
        read_entries(cache, content, start + NEW_HEADER_SIZE, count_at(content, start + 20),
                     NEW_ENTRY_SIZE, start);
    else if (old_count)
        read_entries(cache, content, OLD_HEADER_SIZE, old_count, OLD_ENTRY_SIZE, old_end);
    return cache;
}

const struct ld_cache *ld_cache_of(struct root *root, const struct loader_config *config)
{
    if (!map_get(&root->loader_caches, config->cache_path)) {
        struct bytes content = read_file(host_path(root, config->cache_path), LARGEST_CACHE);
        if (!content.data && errno == EFBIG)
            note_limit(root, format("%s is larger than the limit of 64 MiB, and was not read",
                                    config->cache_path));
        map_put(&root->loader_caches, config->cache_path, ld_cache_parse(content));
    }
    return map_get(&root->loader_caches, config->cache_path);
}

/* Lower is better: the position of the entry's subdirectory among those that this processor may
 * use, or SIZE_MAX if it may not use it. */
static size_t preference_of(const struct loader_config *config, const struct cache_entry *entry)
{
    size_t plain = config->subdirectories.count - 1;
    for (size_t i = 0; entry->needs_capability && i < plain; i++)
        if (ends_with(directory_of(entry->path), config->subdirectories.items[i]))
            return i;
    return entry->needs_capability ? SIZE_MAX : plain;
}

const char *ld_cache_find(struct root *root, const struct loader_config *config, const char *name)
{
    const struct cache_entry *best = map_get(&ld_cache_of(root, config)->by_name, name);
    for (const struct cache_entry *entry = best; entry; entry = entry->next)
        if (preference_of(config, entry) < preference_of(config, best))
            best = entry;
    return best && preference_of(config, best) != SIZE_MAX ? best->path : NULL;
}

string_list ld_configured_directories(struct root *root)
{
    enum { MOST_FILES = 1024 };
    if (root->configured_directories)
        return *root->configured_directories;
    root->configured_directories = NEW(string_list, 0);
    string_list files = STRING_LIST("/etc/ld.so.conf");
    for (size_t i = 0; i < files.count; i++) {
        const char *file = files.items[i];
        EACH (line, split(read_text(root, file), "\n")) {
            const char *text = until(line + strspn(line, " \t"), "#\r");
            if (*text == '/')
                add_unique(root->configured_directories, collapse_path(until(text, " \t")));
            if (!starts_with(text, "include") || files.count > MOST_FILES)
                continue;
            const char *pattern = until(text + 7 + strspn(text + 7, " \t"), " \t");
            EACH (path, find_paths(root, "/", absolute_path(directory_of(file), pattern) + 1))
                add_unique(&files, path);
        }
    }
    return *root->configured_directories;
}
