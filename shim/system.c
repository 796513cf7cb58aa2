#include "system.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define SMALLEST_PAGE 4096

long current_pid(void)
{
    return SYSCALL(SYS_getpid);
}

uint64_t now_nanoseconds(void)
{
    struct timespec now = {0};
    SYSCALL(SYS_clock_gettime, CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

long open_path(const char *path, int flags, int mode)
{
    return SYSCALL(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOCTTY, mode);
}

bool stat_path(const char *path, struct stat *status, int flags)
{
    *status = (struct stat){0};
    return SYSCALL(SYS_newfstatat, AT_FDCWD, path, status, flags) == 0;
}

bool is_mapped(const void *address)
{
    uint64_t page = (uint64_t)address & -getauxval(AT_PAGESZ);
    return page && SYSCALL(SYS_msync, page, 1, MS_ASYNC) != -ENOMEM;
}

bool is_relocated(void)
{
    static const volatile void *const volatile own_address = &own_address;
    return own_address == &own_address;
}

long peek(void *to, const void *from, size_t size)
{
    /* In two parts, because a part is copied whole or not at all. */
    size_t first = SMALLEST_PAGE - (uint64_t)from % SMALLEST_PAGE;
    first = first < size ? first : size;
    struct iovec local = {to, size},
                 parts[] = {{(void *)from, first}, {(char *)from + first, size - first}};
    /* By the thread's id: the process's is no use once the main thread has left. */
    long copied = SYSCALL(SYS_process_vm_readv, SYSCALL(SYS_gettid), &local, 1, parts, 2, 0);
    return copied == -EFAULT ? 0 : copied;
}

bool read_memory(void *to, const void *from, size_t size)
{
    long copied = peek(to, from, size);
    if (copied >= 0 || !is_mapped(from) || !is_mapped((const char *)from + size - 1))
        return copied == (long)size;
    __builtin_memcpy(to, from, size);
    return true;
}

bool is_readable(const void *address, uint64_t *page)
{
    enum { PAGE_BITS = 12 };
    char byte;
    if ((uint64_t)address >> PAGE_BITS == *page && address)
        return true;
    long copied = peek(&byte, address, 1);
    *page = (uint64_t)address >> PAGE_BITS;
    return copied < 0 ? is_mapped(address) : copied > 0;
}

void *scratch_map(size_t size)
{
    long address = SYSCALL(SYS_mmap, 0, size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return address < 0 ? NULL : (void *)address;
}

void scratch_unmap(void *memory, size_t size)
{
    if (memory)
        SYSCALL(SYS_munmap, memory, size);
}

size_t read_small_file(const char *path, char *buffer, size_t size)
{
    size_t length = 0;
    long descriptor = open_path(path, O_RDONLY, 0);
    if (descriptor >= 0) {
        long got;
        while ((got = SYSCALL(SYS_read, descriptor, buffer + length, size - 2 - length)) > 0)
            length += (size_t)got;
        SYSCALL(SYS_close, descriptor);
    }
    buffer[length] = buffer[length + 1] = '\0';
    return length;
}

void set_signal_mask(uint64_t mask)
{
    SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof mask);
}

long write_without_signals(long descriptor, const char *data, size_t length)
{
    uint64_t blocked = SIGNAL_BIT(SIGPIPE) | SIGNAL_BIT(SIGXFSZ) | SIGNAL_BIT(SIGTTOU);
    uint64_t previous = 0, pending = 0;
    SYSCALL(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &previous, sizeof blocked);
    if (previous & blocked)
        SYSCALL(SYS_rt_sigpending, &pending, sizeof pending);

    long result = SYSCALL(SYS_write, descriptor, data, length);

    uint64_t raised = result == -EPIPE   ? SIGNAL_BIT(SIGPIPE)
                      : result == -EFBIG ? SIGNAL_BIT(SIGXFSZ)
                                         : 0;
    struct timespec at_once = {0};
    if (raised & ~pending) /* one that was pending before belongs to the program */
        SYSCALL(SYS_rt_sigtimedwait, &raised, 0, &at_once, sizeof raised);
    set_signal_mask(previous);
    return result;
}

void write_to_stderr(const char *data, size_t length)
{
    struct pollfd output = {.fd = STDERR_FILENO, .events = POLLOUT};
    struct timespec at_once = {0};
    if (SYSCALL(SYS_ppoll, &output, 1, &at_once) != 0)
        write_without_signals(STDERR_FILENO, data, length);
}
