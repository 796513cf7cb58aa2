#include "system.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <time.h>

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
    SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &previous, 0, sizeof previous);
    return result;
}
