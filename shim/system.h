/* Raw system calls. Unlike libc's they are no cancellation points, leave errno alone, and cannot
 * reach another preload or a sanitizer that is still starting. Failure is a negative errno. */
#ifndef SHIM_SYSTEM_H
#define SHIM_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define EXPORTED __attribute__((visibility("default")))

/* In entry.S. */
long raw_syscall(long number, long a, long b, long c, long d, long e, long f);
long raw_clone(long flags, void *stack_top, int (*function)(void *), void *argument);

#define SYSCALL_PADDED(number, a, b, c, d, e, f, ...)                                              \
    raw_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define SYSCALL(...) SYSCALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

#define SIGNAL_BIT(signal) (1ULL << ((signal)-1))

long current_pid(void);
uint64_t now_nanoseconds(void);
long open_path(const char *path, int flags, int mode);
bool stat_path(const char *path, struct stat *status, int flags);
bool is_mapped(const void *address);

/* Memory outside the program's heap; pages cost nothing until they are touched. */
void *scratch_map(size_t size);
void scratch_unmap(void *memory, size_t size);

/* Reads at most size - 2 bytes and ends them with two NULs. Returns the length. */
size_t read_small_file(const char *path, char *buffer, size_t size);

/* One write that cannot raise SIGPIPE, SIGXFSZ or SIGTTOU in the program. */
long write_without_signals(long descriptor, const char *data, size_t length);

#endif
