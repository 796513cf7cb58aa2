#include "mapped_batch.h"

#include "private_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#define BATCH_SIZE (16UL << 10)

static struct {
    bool is_busy; /* never waited for */
    bool has_failed;
    long owner; /* a fork has the mapping too, and must leave it alone */
    char *text;
    size_t length;
    char path[PRIVATE_PATH_SIZE];
} batch;

/* On a disk, a store to a mapped file may need room, and raises SIGBUS if there is none. */
static bool is_in_memory(long descriptor)
{
    struct statfs status;
    return SYSCALL(SYS_fstatfs, descriptor, &status) == 0 && status.f_type == TMPFS_MAGIC;
}

/* The mapping keeps the lock, which tells cudatrace that the file is still in use. */
static char *map_locked(long descriptor)
{
    struct stat status;
    char *zeros = scratch_map(BATCH_SIZE);
    bool is_ready = zeros && is_in_memory(descriptor) &&
                    SYSCALL(SYS_flock, descriptor, LOCK_EX | LOCK_NB) == 0 &&
                    SYSCALL(SYS_fstat, descriptor, &status) == 0 && status.st_nlink &&
                    write_without_signals(descriptor, zeros, BATCH_SIZE) == BATCH_SIZE;
    scratch_unmap(zeros, BATCH_SIZE);
    long address = is_ready ? SYSCALL(SYS_mmap, 0, BATCH_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
                                      descriptor, 0)
                            : -1;
    return address < 0 ? NULL : (char *)address;
}

static void open_batch(long pid)
{
    struct stat status;
    char suffix[24];
    struct buffer name = BUFFER_OVER(suffix);
    put_text(&name, ".");
    put_number(&name, (uint64_t)pid);
    long descriptor = open_private_file(&BUFFER_OVER(batch.path), TRACE_BATCH_PREFIX, suffix,
                                        O_CREAT | O_EXCL, &status);
    if (descriptor >= 0) {
        if (!(batch.text = map_locked(descriptor)))
            SYSCALL(SYS_unlinkat, AT_FDCWD, batch.path, 0);
        SYSCALL(SYS_close, descriptor);
    }
    batch.owner = pid;
    batch.has_failed = !batch.text;
}

bool batch_add(long pid, const char *lines, size_t length)
{
    if (!length || __atomic_test_and_set(&batch.is_busy, __ATOMIC_ACQUIRE))
        return false;
    if (!batch.text && !batch.has_failed)
        open_batch(pid);
    bool fits = batch.text && batch.owner == pid && batch.length + length < BATCH_SIZE;
    if (fits) {
        /* The text ends at a NUL, which is replaced last, so that a kill cannot tear a line. */
        char *end = batch.text + batch.length;
        put_bytes(&(struct buffer){.data = end + 1, .capacity = length}, lines + 1, length - 1);
        __atomic_store_n(end, *lines, __ATOMIC_RELEASE);
        batch.length += length;
    }
    __atomic_clear(&batch.is_busy, __ATOMIC_RELEASE);
    return fits;
}

static void move_lines(line_writer *append, bool closes)
{
    if (!__atomic_load_n(&batch.text, __ATOMIC_RELAXED) ||
        __atomic_test_and_set(&batch.is_busy, __ATOMIC_ACQUIRE))
        return;
    if (batch.text && batch.owner == current_pid()) {
        if (batch.length)
            append(batch.text, batch.length);
        batch.text[batch.length = 0] = '\0';
        if (closes) {
            SYSCALL(SYS_unlinkat, AT_FDCWD, batch.path, 0);
            scratch_unmap(batch.text, BATCH_SIZE);
            batch.text = NULL;
        }
    }
    __atomic_clear(&batch.is_busy, __ATOMIC_RELEASE);
}

void batch_move(line_writer *append)
{
    move_lines(append, false);
}

void batch_close(line_writer *append)
{
    move_lines(append, true);
}
