#include "trace_file.h"

#include "mapped_batch.h"
#include "pending_file.h"
#include "private_file.h"
#include "syscalls.h"
#include "text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

static uint64_t known_size;
static const char cap_record[] = "{\"v\":1,\"e\":\"cap\"}\n";

/* Creates what is missing of `directory`. Refuses a link that someone else could have planted. */
static bool prepare_directory(char *directory, size_t home_length, uid_t user)
{
    bool parent_is_shared = false, may_create = true, usable = true;
    for (size_t end = 1; usable && directory[end - 1]; end++) {
        char separator = directory[end];
        if (separator != '/' && separator != '\0')
            continue;
        directory[end] = '\0';
        struct stat status;
        if (!stat_path(directory, &status, AT_SYMLINK_NOFOLLOW)) {
            if (end > home_length && may_create)
                SYSCALL(SYS_mkdirat, AT_FDCWD, directory, 0700);
            usable = stat_path(directory, &status, AT_SYMLINK_NOFOLLOW);
        }
        if (S_ISLNK(status.st_mode)) {
            bool planted = parent_is_shared && status.st_uid != user && status.st_uid != 0;
            usable = !planted && stat_path(directory, &status, 0);
        }
        parent_is_shared = status.st_mode & (S_IWGRP | S_IWOTH);
        /* Under "sudo -E", a ~/.local that belongs to root would lock the user out of it. */
        may_create = user != 0 || status.st_uid == 0 || !run.may_fall_back;
        directory[end] = separator;
    }
    return usable;
}

static long open_existing(char path[RUN_PATH_SIZE], uid_t user, struct stat *status)
{
    struct buffer name = {.data = path, .capacity = RUN_PATH_SIZE};
    put_text(&name, run.directory);
    return name.length ? open_run_file(&name, "", 0, user, status) : -ENOENT;
}

/* Opens the trace, and creates it and its directory if need be. If that fails and the user chose no
 * directory, it uses one in /tmp. `path` gets the trace's name. */
static long open_trace(char path[RUN_PATH_SIZE], struct stat *status)
{
    uid_t user = (uid_t)SYSCALL(SYS_geteuid);
    long descriptor = open_existing(path, user, status);
    /* Nothing is made inside a chroot, which may be an image that is being built. */
    if (descriptor >= 0 || descriptor == -EMFILE || (run.root && run.root != root_identity()))
        return descriptor;

    struct buffer name = {.data = path, .capacity = RUN_PATH_SIZE};
    put_text(&name, run.directory);
    if (name.length && prepare_directory(path, run.home_length, user))
        descriptor = open_run_file(&name, "", O_CREAT, user, status);
    if (descriptor >= 0 || !run.may_fall_back)
        return descriptor;

    name = (struct buffer){.data = path, .capacity = RUN_PATH_SIZE};
    return prepare_private_directory(&name, TRACE_FALLBACK_PREFIX, user)
               ? open_run_file(&name, "", O_CREAT, user, status)
               : -EPERM;
}

/* Nothing may follow the "cap" record, not even a short record that would fit. */
static bool ends_in_cap_record(long descriptor, uint64_t size)
{
    char tail[sizeof cap_record] = "";
    if (size >= sizeof tail - 1)
        SYSCALL(SYS_pread64, descriptor, tail, sizeof tail - 1, size - (sizeof tail - 1));
    return text_equal(tail, cap_record);
}

/* A full disk cuts a write short. Without a line end, the next record would be lost as well. */
static void end_torn_line(long descriptor)
{
    SYSCALL(SYS_fcntl, descriptor, F_SETFL, 0);
    if (SYSCALL(SYS_lseek, descriptor, -1, SEEK_CUR) >= 0)
        write_without_signals(descriptor, "\n", 1);
}

static enum priority lowest_priority_kept(uint64_t size)
{
    return (size >= run.max_bytes / 2) + (size >= run.max_bytes / 4 * 3);
}

bool trace_has_room(enum priority priority)
{
    return priority >= lowest_priority_kept(__atomic_load_n(&known_size, __ATOMIC_RELAXED));
}

const char *trace_thinning_record(void)
{
    static const char records[][64] = {
        [PRIORITY_MEDIUM] =
            "{\"v\":1,\"e\":\"thinned\",\"pid\":0,\"image\":0,\"kept\":\"failures\"}\n",
        [PRIORITY_HIGH] = "{\"v\":1,\"e\":\"thinned\",\"pid\":0,\"image\":0,\"kept\":\"cuda\"}\n"};
    return records[lowest_priority_kept(__atomic_load_n(&known_size, __ATOMIC_RELAXED))];
}

/* Updates known_size. The writer whose lines crossed a threshold also appends the "thinned"
 * record. */
static void note_growth(long descriptor, uint64_t size_before, size_t length)
{
    uint64_t end = size_before + length;
    if (end >= run.max_bytes / 4)
        end = (uint64_t)SYSCALL(SYS_lseek, descriptor, 0, SEEK_CUR);
    __atomic_store_n(&known_size, end, __ATOMIC_RELAXED);
    const char *record = trace_thinning_record();
    if (lowest_priority_kept(end) != lowest_priority_kept(end - length) &&
        end + text_length(record) + sizeof cap_record <= run.max_bytes)
        write_without_signals(descriptor, record, text_length(record));
}

/* If the lines would pass the size limit, the "cap" record is written in their place. */
static bool append_to_trace(const char *lines, size_t length)
{
    char path[RUN_PATH_SIZE];
    struct stat status = {0};
    long descriptor = open_trace(path, &status), written = 0;
    if (descriptor < 0)
        return false;
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    SYSCALL(SYS_prlimit64, 0, RLIMIT_FSIZE, 0, &limit);
    uint64_t size = (uint64_t)status.st_size, cap_length = sizeof cap_record - 1;
    uint64_t cap = limit.rlim_cur < run.max_bytes ? limit.rlim_cur : run.max_bytes;
    __atomic_store_n(&known_size, size, __ATOMIC_RELAXED);

    /* Writers that race can pass the cap together, and the trace must still say so. */
    bool fits = size + length + cap_length <= cap;
    if (size + cap_length <= limit.rlim_cur &&
        (size + length < cap / 2 || !ends_in_cap_record(descriptor, size))) {
        size_t wanted = fits ? length : cap_length;
        const char *text = fits ? lines : cap_record;
        /* A regular file can raise a signal only under a limit. */
        written = limit.rlim_cur == RLIM_INFINITY ? SYSCALL(SYS_write, descriptor, text, wanted)
                                                  : write_without_signals(descriptor, text, wanted);
        if (written > 0 && (size_t)written < wanted)
            end_torn_line(descriptor);
        else if (written > 0 && fits)
            note_growth(descriptor, size, length);
    }
    SYSCALL(SYS_close, descriptor);
    return fits && (size_t)written == length;
}

/* The trace is slow if each of a program's first writes was. One alone may have been preempted. */
enum { TIMED_WRITES = 3, SLOW_NANOSECONDS = 4000000, FLUSH_NANOSECONDS = 1000000000 };
static int slow_writes; /* negative once a write was quick */
static uint64_t last_flush;

static bool is_slow(void)
{
    return __atomic_load_n(&slow_writes, __ATOMIC_RELAXED) >= TIMED_WRITES;
}

static bool append_and_time(const char *lines, size_t length)
{
    uint64_t start = now_nanoseconds();
    bool is_written = append_to_trace(lines, length);
    last_flush = now_nanoseconds();
    if (is_written && last_flush - start >= SLOW_NANOSECONDS)
        __atomic_add_fetch(&slow_writes, 1, __ATOMIC_RELAXED);
    else if (!is_slow())
        __atomic_store_n(&slow_writes, INT32_MIN, __ATOMIC_RELAXED);
    return is_written;
}

static void flush_pending(void)
{
    if (!is_slow())
        return;
    pending_move(append_to_trace);
    last_flush = now_nanoseconds();
}

static bool append_or_keep_pending(const char *lines, size_t length)
{
    if (__atomic_load_n(&slow_writes, __ATOMIC_RELAXED) < 0)
        return append_to_trace(lines, length);
    if (!is_slow())
        return append_and_time(lines, length);
    uint64_t waiting = pending_append(lines, length);
    if (!waiting || waiting > run.max_bytes / 64 ||
        now_nanoseconds() - last_flush > FLUSH_NANOSECONDS)
        flush_pending();
    return waiting || append_to_trace(lines, length);
}

bool trace_append(const char *lines, size_t length)
{
    batch_move(append_or_keep_pending);
    return append_or_keep_pending(lines, length);
}

bool trace_append_batched(long pid, const char *lines, size_t length)
{
    enum { SMALLEST_CAP = 1 << 20 }; /* a batch must not be a large share of the trace */
    return (run.max_bytes >= SMALLEST_CAP && batch_add(pid, lines, length)) ||
           trace_append(lines, length);
}

void trace_flush(void)
{
    batch_close(append_or_keep_pending);
    flush_pending();
}

uint64_t trace_read_size(void)
{
    if (is_slow()) /* the size at the last flush will do */
        return __atomic_load_n(&known_size, __ATOMIC_RELAXED);
    char path[RUN_PATH_SIZE];
    struct stat status = {0};
    long descriptor = open_trace(path, &status);
    if (descriptor < 0)
        return 0;
    SYSCALL(SYS_close, descriptor);
    __atomic_store_n(&known_size, (uint64_t)status.st_size, __ATOMIC_RELAXED);
    return (uint64_t)status.st_size;
}

bool trace_exists(void)
{
    char path[RUN_PATH_SIZE];
    struct stat status;
    long descriptor = open_existing(path, (uid_t)SYSCALL(SYS_geteuid), &status);
    if (descriptor >= 0)
        SYSCALL(SYS_close, descriptor);
    return descriptor >= 0;
}

bool trace_has_other_owner(char path[RUN_PATH_SIZE])
{
    struct stat status = {0};
    uid_t user = (uid_t)SYSCALL(SYS_geteuid);
    long descriptor = open_existing(path, user, &status);
    if (descriptor >= 0)
        SYSCALL(SYS_close, descriptor);
    return S_ISREG(status.st_mode) && status.st_uid != user;
}

bool trace_find_path(char path[RUN_PATH_SIZE])
{
    struct stat status = {0};
    long descriptor = open_trace(path, &status);
    if (descriptor >= 0)
        SYSCALL(SYS_close, descriptor);
    return descriptor >= 0 && status.st_size > 0;
}
