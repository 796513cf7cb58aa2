#include "base/map.h"

#include "base/text.h"

struct map_slot {
    const char *key;
    const void *value;
    uint64_t hash;
};

uint64_t hash_string(uint64_t seed, const char *text)
{
    uint64_t hash = seed ^ 0xCBF29CE484222325ULL;
    for (; text && *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001B3ULL;
    hash *= text ? 0x9E3779B97F4A7C15ULL : 3;
    return hash ^ hash >> 29;
}

/* Keys are mostly long paths, so this takes eight bytes at a time. */
static uint64_t hash_key(const char *key)
{
    size_t length = strlen(key);
    uint64_t hash = length, word;
    for (; length >= sizeof word; length -= sizeof word, key += sizeof word) {
        memcpy(&word, key, sizeof word);
        hash = (hash ^ word) * 0x9E3779B97F4A7C15ULL;
        hash ^= hash >> 32;
    }
    return hash_string(hash, key);
}

static struct map_slot *slot_for(const struct map *map, const char *key, uint64_t hash)
{
    for (size_t index = hash;; index++) {
        struct map_slot *slot = &map->slots[index & (map->capacity - 1)];
        if (!slot->key || (slot->hash == hash && strcmp(slot->key, key) == 0))
            return slot;
    }
}

void *map_get(const struct map *map, const char *key)
{
    return map->count && key ? (void *)slot_for(map, key, hash_key(key))->value : NULL;
}

void map_put(struct map *map, const char *key, const void *value)
{
    if (map->count * 3 >= map->capacity * 2) {
        struct map old = *map;
        map->capacity = old.capacity ? old.capacity * 2 : 16;
        map->slots = arena_allocate(map->capacity * sizeof *map->slots);
        for (size_t i = 0; i < old.capacity; i++)
            if (old.slots[i].key)
                *slot_for(map, old.slots[i].key, old.slots[i].hash) = old.slots[i];
    }
    uint64_t hash = hash_key(key);
    struct map_slot *slot = slot_for(map, key, hash);
    if (!slot->key)
        map->count++;
    *slot = (struct map_slot){slot->key ? slot->key : key, value, hash};
}

bool map_add(struct map *map, const char *key)
{
    if (map_get(map, key))
        return false;
    map_put(map, key, key);
    return true;
}

const char *map_intern(struct map *map, const char *text)
{
    const char *shared = map_get(map, text);
    if (text && !shared) {
        shared = copy_text(text, strlen(text));
        map_put(map, shared, shared);
    }
    return shared;
}
