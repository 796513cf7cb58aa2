#include "base/arena.h"

#include "base/errors.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Under a sanitizer each allocation is a block of its own, so that overruns are seen. */
#ifdef SEPARATE_ALLOCATIONS
#define BLOCK_SIZE 0
#else
#define BLOCK_SIZE (256UL << 10)
#endif
#define SMALL_BLOCKS 4
#define HUGE_PAGE_SIZE (2UL << 20)

struct block {
    struct block *previous;
    _Alignas(16) char data[];
};

static struct block *blocks;
/* Each thread fills a block of its own. */
static _Thread_local char *next_free;
static _Thread_local size_t room;

static char *new_block(size_t size)
{
    struct block *block = check_allocation(calloc(1, sizeof *block + size));
    block->previous = __atomic_exchange_n(&blocks, block, __ATOMIC_RELAXED);
    return block->data;
}

/* Zeroed memory that the kernel may back with one huge page; NULL if there is no room. It is never
 * freed: arena_reset is for fuzzers, which allocate separately. */
static char *map_huge_page(void)
{
    char *start =
        mmap(NULL, 2 * HUGE_PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    size_t before = HUGE_PAGE_SIZE - (uintptr_t)start % HUGE_PAGE_SIZE;
    munmap(start, before);
    munmap(start + before + HUGE_PAGE_SIZE, HUGE_PAGE_SIZE - before);
    madvise(start + before, HUGE_PAGE_SIZE, MADV_HUGEPAGE);
    return start + before;
}

/* Page faults are much of the cost of a large job, so its later blocks are huge pages. */
static void begin_block(void)
{
    static _Thread_local size_t begun;
    char *huge = ++begun > SMALL_BLOCKS ? map_huge_page() : NULL;
    room = huge ? HUGE_PAGE_SIZE : BLOCK_SIZE;
    next_free = huge ? huge : new_block(room);
}

void *arena_allocate(size_t size)
{
    if (BLOCK_SIZE == 0 || size > BLOCK_SIZE / 4)
        return new_block(size);
    size = (size + 8) & ~7UL;
    if (size > room)
        begin_block();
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
