#include "base/arena.h"

#include "base/errors.h"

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

static char *new_block(size_t size)
{
    struct block *block = check_allocation(calloc(1, sizeof *block + size));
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
