#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile sig_atomic_t lost_pages;
static size_t page_size;

int open_regular(const char *path, struct stat *status)
{
    /* Opening a device can act on it, so look first. */
    status->st_mode = 0;
    if (lstat(path, status) != 0 || (S_ISLNK(status->st_mode) && stat(path, status) != 0))
        return -1;
    if (!S_ISREG(status->st_mode)) {
        errno = S_ISDIR(status->st_mode) ? EISDIR : ENODEV;
        return -1;
    }
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

struct bytes read_descriptor(int descriptor, size_t limit)
{
    struct builder content = {0};
    struct stat status;
    if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
        off_t position = lseek(descriptor, 0, SEEK_CUR);
        size_t rest = position < status.st_size ? (size_t)(status.st_size - position) : 0;
        if (rest > limit) {
            errno = EFBIG;
            return (struct bytes){0};
        }
        content.capacity = rest + 1;
        content.data = arena_allocate(content.capacity);
    }
    char chunk[65536];
    ssize_t got;
    while ((got = TEMP_FAILURE_RETRY(read(descriptor, chunk, sizeof chunk))) > 0) {
        if (content.length + (size_t)got > limit) {
            errno = EFBIG;
            return (struct bytes){0};
        }
        append_bytes(&content, chunk, (size_t)got);
    }
    return got < 0 ? (struct bytes){0} : (struct bytes){built(&content), content.length};
}

static void close_keeping_errno(int descriptor)
{
    int saved = errno;
    close(descriptor);
    errno = saved;
}

struct bytes read_file(const char *path, size_t limit)
{
    struct stat status;
    int descriptor = open_regular(path, &status);
    if (descriptor < 0)
        return (struct bytes){0};
    struct bytes content = read_descriptor(descriptor, limit);
    close_keeping_errno(descriptor);
    return content;
}

/* The SIGBUS handler. A mapped file has shrunk, so it maps a page of zeros over the fault. */
static void replace_lost_page(int number, siginfo_t *fault, void *context)
{
    (void)context;
    char *page = (char *)fault->si_addr - (uintptr_t)fault->si_addr % page_size;
    lost_pages++;
    /* Writable, because a damaged ELF header is mended in place. */
    if (fault->si_code > 0 && mmap(page, page_size, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page)
        return;
    signal(number, SIG_DFL);
    raise(number);
}

struct bytes map_descriptor(int descriptor, size_t size)
{
    if (!page_size) {
        page_size = (size_t)sysconf(_SC_PAGESIZE);
        struct sigaction action = {.sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO};
        sigaction(SIGBUS, &action, NULL);
    }
    if (!size)
        return (struct bytes){"", 0};
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    return data == MAP_FAILED ? (struct bytes){0} : (struct bytes){data, size};
}

struct bytes map_file(const char *path)
{
    struct stat status;
    int descriptor = open_regular(path, &status);
    if (descriptor < 0)
        return (struct bytes){0};
    struct bytes mapping = map_descriptor(descriptor, (size_t)status.st_size);
    close_keeping_errno(descriptor);
    return mapping;
}

void unmap_file(struct bytes mapping)
{
    if (mapping.size)
        munmap((void *)mapping.data, mapping.size);
}

/* Mapping a small file costs several times as much as reading it. */
struct bytes borrow_file(const char *path)
{
    static char small[128 << 10];
    static struct bytes large;
    unmap_file(large);
    large = (struct bytes){0};
    struct stat status;
    int descriptor = open_regular(path, &status);
    if (descriptor < 0)
        return (struct bytes){0};
    size_t size = (size_t)status.st_size;
    struct bytes content = {small, size};
    if (size > sizeof small || read(descriptor, small, size) != status.st_size)
        content = large = map_descriptor(descriptor, size);
    close_keeping_errno(descriptor);
    return content;
}

unsigned pages_lost(void)
{
    return (unsigned)lost_pages;
}

const char *working_directory(void)
{
    char directory[PATH_MAX];
    return getcwd(directory, sizeof directory) ? copy_text(directory, strlen(directory)) : "/";
}

int64_t modified_microseconds(const struct stat *status)
{
    return status->st_mtim.tv_sec * 1000000 + status->st_mtim.tv_nsec / 1000;
}

bool make_private_directories(const char *directory)
{
    char *path = format("%s/", directory);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    return access(path, W_OK | X_OK) == 0;
}

const char *private_directory(const char *path, bool creates)
{
    struct stat status;
    if (creates)
        mkdir(path, 0700);
    bool is_ours = lstat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
                   status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
    return is_ours ? path : NULL;
}
