/* A hash table from strings to pointers. Keys are not copied. A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map {
    struct map_slot *slots;
    size_t count, capacity;
};

void *map_get(const struct map *map, const char *key);
void map_put(struct map *map, const char *key, const void *value);
/* Uses the map as a set. True if the key is new. */
bool map_add(struct map *map, const char *key);
/* Returns the map's one copy of the text, and makes that copy if the text is new. */
const char *map_intern(struct map *map, const char *text);

/* FNV-1a. To hash several texts, pass each result as the next seed. `text` may be NULL. */
uint64_t hash_string(uint64_t seed, const char *text);
