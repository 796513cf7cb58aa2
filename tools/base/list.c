#include "base/list.h"

#include <string.h>

void *list_grown(void *items, size_t count, size_t *capacity)
{
    if (items && count < *capacity)
        return items;
    *capacity = count ? count * 2 : 4;
    void *grown = arena_allocate(*capacity * sizeof(void *));
    return items ? memcpy(grown, items, count * sizeof(void *)) : grown;
}

void list_sort(void *items, size_t count, int (*compare)(const void *, const void *))
{
    void **list = items, **merged = arena_allocate(count * sizeof(void *));
    for (size_t width = 1; width < count; width *= 2) {
        for (size_t start = 0; start < count; start += 2 * width) {
            size_t middle = start + width < count ? start + width : count;
            size_t end = middle + width < count ? middle + width : count;
            bool is_in_order = middle == end || compare(list[middle - 1], list[middle]) <= 0;
            for (size_t left = start, right = middle, out = start; out < end; out++) {
                bool from_left =
                    right == end ||
                    (left < middle && (is_in_order || compare(list[left], list[right]) <= 0));
                merged[out] = list[from_left ? left++ : right++];
            }
        }
        memcpy(list, merged, count * sizeof(void *));
    }
}
