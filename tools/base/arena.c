#include "base/arena.h"

#include "base/progress.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Under a sanitizer each allocation is a block of its own, so that overruns are seen. */
#ifdef SEPARATE_ALLOCATIONS
#define BLOCK_SIZE 0
#else
#define BLOCK_SIZE (256UL << 10)
#endif

struct block {
    struct block *previous;
    _Alignas(16) char data[];
};

static struct block *blocks;
static char *next_free;
static size_t room;
static int failure_status = 2;

static char *new_block(size_t size)
{
    struct block *block = calloc(1, sizeof *block + size);
    if (!block) {
        fputs("cudatrace: out of memory\n", stderr);
        exit(failure_status);
    }
    block->previous = blocks;
    blocks = block;
    return block->data;
}

void *arena_allocate(size_t size)
{
    if (BLOCK_SIZE == 0 || size > BLOCK_SIZE / 4)
        return new_block(size);
    size = (size + 8) & ~7UL;
    if (size > room) {
        room = BLOCK_SIZE;
        next_free = new_block(room);
    }
    room -= size;
    next_free += size;
    return next_free - size;
}

void *arena_copy(const void *data, size_t size)
{
    void *copy = arena_allocate(size);
    return size ? memcpy(copy, data, size) : copy;
}

void arena_reset(void)
{
    while (blocks) {
        struct block *previous = blocks->previous;
        free(blocks);
        blocks = previous;
    }
    room = 0;
}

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

void set_failure_status(int status)
{
    failure_status = status;
}

void complain(const char *message)
{
    progress_end();
    fprintf(stderr, "cudatrace: %s\n", printable(message));
}

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(vformat_text(format, arguments));
    va_end(arguments);
    exit(failure_status);
}
