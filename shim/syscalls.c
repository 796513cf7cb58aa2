#include "syscalls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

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

static long open_anywhere(const char *path, int flags, int mode)
{
    return SYSCALL(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOCTTY, mode);
}

/* True for a descriptor that is closed, or that another thread has filled with a placeholder. */
static bool is_vacant(long descriptor)
{
    long flags = SYSCALL(SYS_fcntl, descriptor, F_GETFL);
    return flags == -EBADF || (flags >= 0 && (flags & O_PATH));
}

/* Gives up after a second, since the holder may be the code that a signal handler has
 * interrupted. */
static bool take_lock(int *holder)
{
    enum { MOST_TRIES = 1000, PAUSE_NANOSECONDS = 1000000 };
    int pid = (int)current_pid();
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        if (__atomic_exchange_n(holder, pid, __ATOMIC_ACQUIRE) != pid) /* free, or from a fork */
            return true;
        SYSCALL(SYS_futex, holder, FUTEX_WAIT_PRIVATE, pid,
                &(struct timespec){.tv_nsec = PAUSE_NANOSECONDS});
    }
    return false;
}

/* A new descriptor gets the lowest free number. If that is a standard one, another thread's output
 * would go into our file. So the free ones are first filled with O_PATH descriptors, on which read
 * and write fail as they do on closed ones. */
static __attribute__((noinline)) long open_above_standard(const char *path, int flags, int mode)
{
    static int holder;
    bool has_lock = take_lock(&holder), is_placeholder[STDERR_FILENO + 1] = {false};
    long descriptor;
    while ((descriptor = open_anywhere("/", O_PATH, 0)) >= 0 && descriptor <= STDERR_FILENO)
        is_placeholder[descriptor] = true;
    if (descriptor >= 0) {
        SYSCALL(SYS_close, descriptor);
        descriptor = open_anywhere(path, flags, mode);
    }
    for (long standard = 0; standard <= STDERR_FILENO; standard++)
        if (is_placeholder[standard] && is_vacant(standard)) /* dup2 may have replaced it */
            SYSCALL(SYS_close, standard);
    if (has_lock) {
        __atomic_store_n(&holder, 0, __ATOMIC_RELEASE);
        SYSCALL(SYS_futex, &holder, FUTEX_WAKE_PRIVATE, 1);
    }
    return descriptor;
}

long open_path(const char *path, int flags, int mode)
{
    if (is_vacant(STDIN_FILENO) || is_vacant(STDOUT_FILENO) || is_vacant(STDERR_FILENO))
        return open_above_standard(path, flags, mode);
    return open_anywhere(path, flags, mode);
}

bool stat_path(const char *path, struct stat *status, int flags)
{
    *status = (struct stat){0};
    return SYSCALL(SYS_newfstatat, AT_FDCWD, path, status, flags) == 0;
}

bool is_relocated(void)
{
    static const volatile void *const volatile own_address = &own_address;
    return own_address == &own_address;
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
