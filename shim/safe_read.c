#include "safe_read.h"

#include "syscalls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>

#define SMALLEST_PAGE 4096

bool is_readable(const void *address)
{
    /* The kernel reads the word to compare it, and then wakes no thread and moves none. */
    uint32_t other = 0;
    uint64_t word = (uint64_t)address & -sizeof other;
    return word && SYSCALL(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, &other, 0) != -EFAULT;
}

bool is_on_readable_page(const void *address, uint64_t *known_page)
{
    uint64_t page = (uint64_t)address / SMALLEST_PAGE;
    if (page != *known_page)
        *known_page = is_readable(address) ? page : 0;
    return *known_page;
}

bool is_readable_text(const char *text, uint64_t *known_page)
{
    while (is_on_readable_page(text, known_page))
        if (!*text++)
            return true;
    return false;
}

long memory_open(void)
{
    /* thread-self needs Linux 3.17, but self is empty once the main thread has exited. */
    long memory = open_path("/proc/thread-self/mem", O_RDONLY, 0);
    return memory == -ENOENT ? open_path("/proc/self/mem", O_RDONLY, 0) : memory;
}

void memory_close(long memory)
{
    if (memory >= 0)
        SYSCALL(SYS_close, memory);
}

size_t memory_copy(long memory, void *to, const void *from, size_t size)
{
    long copied = memory < 0 ? 0 : SYSCALL(SYS_pread64, memory, to, size, from);
    return copied < 0 ? 0 : (size_t)copied;
}

bool memory_read(long memory, void *to, const void *from, size_t size)
{
    if (memory >= 0)
        return memory_copy(memory, to, from, size) == size;
    if (!is_readable(from) || !is_readable((const char *)from + size - 1))
        return false;
    __builtin_memcpy(to, from, size);
    return true;
}
