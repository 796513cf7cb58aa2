/* Raw system calls. Unlike libc's they are no cancellation points, leave errno alone, and cannot
 * reach another preload or a sanitizer that is still starting. Failure is a negative errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define EXPORTED __attribute__((visibility("default")))
/* For what is used by its address, which must then be computed, and not read from a table. */
#define INTERNAL __attribute__((visibility("hidden")))

/* In entry.S. */
long raw_syscall(long number, long a, long b, long c, long d, long e, long f);

#define SYSCALL_PADDED(number, a, b, c, d, e, f, ...)                                              \
    raw_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define SYSCALL(...) SYSCALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

#define SIGNAL_BIT(signal) (1ULL << ((signal)-1))

long current_pid(void);
uint64_t now_nanoseconds(void);
/* Never returns 0, 1 or 2, even if the program has closed them. */
long open_path(const char *path, int flags, int mode);
bool stat_path(const char *path, struct stat *status, int flags);
/* False while the loader has yet to relocate the shim, as when an IFUNC resolver calls a hook.
 * Until then no thread-local, no pointer in a table and nothing of libc's may be touched. */
bool is_relocated(void);

/* Memory outside the program's heap; pages cost nothing until they are touched. */
void *scratch_map(size_t size);
void scratch_unmap(void *memory, size_t size);

/* Reads at most size - 2 bytes and ends them with two NULs. Returns the length. */
size_t read_small_file(const char *path, char *buffer, size_t size);

void set_signal_mask(uint64_t mask);
/* One write that cannot raise SIGPIPE, SIGXFSZ or SIGTTOU in the program. */
long write_without_signals(long descriptor, const char *data, size_t length);
/* Drops the text if stderr is a full pipe, so that the program never waits. */
void write_to_stderr(const char *data, size_t length);
