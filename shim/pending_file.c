#include "pending_file.h"

#include "private_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <time.h>

#define MOST_TRIES 1000
#define PAUSE_NANOSECONDS 1000000

struct pending {
    long descriptor;
    uint64_t size;
    char path[PRIVATE_PATH_SIZE];
};

static void close_pending(const struct pending *file)
{
    SYSCALL(SYS_flock, file->descriptor, LOCK_UN); /* a fork may have copied the descriptor */
    SYSCALL(SYS_close, file->descriptor);
}

/* Opens and locks the file. Gives up after a second, since the lock's holder may be stopped, or be
 * the code that a signal handler has interrupted. */
static bool open_pending(struct pending *file, int creation)
{
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        struct stat status;
        file->descriptor = open_private_file(&BUFFER_OVER(file->path), TRACE_FALLBACK_PREFIX,
                                             TRACE_PENDING_SUFFIX, creation, &status);
        if (file->descriptor < 0)
            return false;
        long locking = SYSCALL(SYS_flock, file->descriptor, LOCK_EX | LOCK_NB);
        /* Without a link, the file was moved to the trace since it was opened. */
        if (!locking && SYSCALL(SYS_fstat, file->descriptor, &status) == 0 && status.st_nlink) {
            file->size = (uint64_t)status.st_size;
            return true;
        }
        close_pending(file);
        if (locking && locking != -EWOULDBLOCK)
            return false;
        SYSCALL(SYS_nanosleep, &(struct timespec){.tv_nsec = PAUSE_NANOSECONDS});
    }
    return false;
}

uint64_t pending_append(const char *lines, size_t length)
{
    struct pending file;
    if (!open_pending(&file, O_CREAT))
        return 0;
    bool is_whole = write_without_signals(file.descriptor, lines, length) == (long)length;
    if (!is_whole)
        SYSCALL(SYS_ftruncate, file.descriptor, file.size);
    close_pending(&file);
    return is_whole ? file.size + length : 0;
}

void pending_move(bool (*append)(const char *lines, size_t length))
{
    struct pending file;
    if (!open_pending(&file, 0))
        return;
    char *lines = scratch_map(file.size + 1);
    if (lines && SYSCALL(SYS_pread64, file.descriptor, lines, file.size, 0) == (long)file.size) {
        if (file.size)
            append(lines, file.size);
        SYSCALL(SYS_unlinkat, AT_FDCWD, file.path, 0);
    }
    scratch_unmap(lines, file.size + 1);
    close_pending(&file);
}
