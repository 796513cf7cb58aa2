#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define MOST_DIRECTORY_ENTRIES 200000

static volatile sig_atomic_t shrank;
static size_t page_size;

int open_regular(const char *path, struct stat *status)
{
    /* Opening a device can act on it, so look first. */
    if (stat(path, status) != 0)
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
        if ((size_t)status.st_size > limit) {
            errno = EFBIG;
            return (struct bytes){0};
        }
        content.capacity = (size_t)status.st_size + 1;
        content.data = arena_allocate(content.capacity);
    }
    char chunk[65536];
    ssize_t got;
    while ((got = read(descriptor, chunk, sizeof chunk)) != 0) {
        if (got < 0 && errno == EINTR)
            continue;
        if (got > 0 && content.length + (size_t)got > limit)
            errno = EFBIG;
        if (got < 0 || content.length + (size_t)got > limit)
            return (struct bytes){0};
        append_bytes(&content, chunk, (size_t)got);
    }
    return (struct bytes){built(&content), content.length};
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

const char *read_text(const char *path)
{
    return read_file(path, 4UL << 20).data;
}

static void replace_lost_page(int number, siginfo_t *fault, void *context)
{
    (void)context;
    char *page = (char *)fault->si_addr - (uintptr_t)fault->si_addr % page_size;
    shrank = true;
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

bool files_shrank(void)
{
    return shrank;
}

bool path_exists(const char *path)
{
    return path && access(path, F_OK) == 0;
}

bool is_directory(const char *path)
{
    struct stat status;
    return path && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_executable_file(const char *path)
{
    return access(path, X_OK) == 0 && !is_directory(path);
}

bool same_file(const char *left, const char *right)
{
    struct stat first, second;
    return left && right && stat(left, &first) == 0 && stat(right, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

const char *real_path(const char *path)
{
    char resolved[PATH_MAX];
    return path && realpath(path, resolved) ? copy_text(resolved, strlen(resolved)) : NULL;
}

const char *link_target(const char *path)
{
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target);
    return length > 0 ? copy_text(target, (size_t)length) : NULL;
}

const char *tidy_path(const char *path)
{
    const char *collapsed = collapse_path(path);
    if (!contains(path, "/..") || same_file(directory_of(collapsed), directory_of(path)))
        return collapsed;
    const char *directory = real_path(directory_of(path));
    return directory ? collapse_path(path_join(directory, base_name(path))) : collapsed;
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

string_list list_directory(const char *directory)
{
    string_list names = {0};
    DIR *stream = opendir(directory);
    if (!stream)
        return names;
    for (struct dirent *entry; names.count < MOST_DIRECTORY_ENTRIES && (entry = readdir(stream));)
        if (!equal(entry->d_name, ".") && !equal(entry->d_name, ".."))
            PUSH(names, copy_text(entry->d_name, strlen(entry->d_name)));
    closedir(stream);
    SORT(names, compare_strings);
    return names;
}

string_list find_paths(const char *root, const char *pattern)
{
    string_list found = {0}, parts = split(pattern, "/");
    if (root)
        PUSH(found, root);
    EACH (part, parts) {
        string_list parents = found;
        found = (string_list){0};
        EACH (parent, parents) {
            if (!strpbrk(part, "*?[")) {
                if (path_exists(path_join(parent, part)))
                    PUSH(found, path_join(parent, part));
                continue;
            }
            string_list names = list_directory(parent);
            EACH (name, names)
                if (fnmatch(part, name, FNM_PERIOD) == 0)
                    PUSH(found, path_join(parent, name));
        }
    }
    return found;
}

const char *find_on_path(const char *name, const char *search_path, const char *from_directory)
{
    string_list directories = split(or_else(search_path, "/bin:/usr/bin"), ":");
    EACH (directory, directories) {
        const char *path =
            absolute_path(from_directory, path_join(*directory ? directory : ".", name));
        if (is_executable_file(path))
            return path;
    }
    return NULL;
}

bool make_private_directories(const char *directory)
{
    char *path = format("%s/", directory);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    return is_directory(directory) && access(directory, W_OK | X_OK) == 0;
}

static bool others_can_write(const char *path, bool sticky_protects)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    /* Under the usual one-group-per-user scheme, a group named like the owner is the owner. */
    bool group_is_others = status.st_gid != status.st_uid && status.st_gid != 0;
    bool writable = (status.st_mode & S_IWOTH) || ((status.st_mode & S_IWGRP) && group_is_others);
    return writable && !(sticky_protects && (status.st_mode & S_ISVTX));
}

static bool others_can_change_route(const char *path)
{
    const char *directory = directory_of(path);
    if (others_can_write(path, false) || others_can_write(directory, false))
        return true;
    while (strlen(directory) > 1)
        if (others_can_write(directory = directory_of(directory), true))
            return true;
    return false;
}

bool others_can_replace(const char *path)
{
    return others_can_change_route(path) || others_can_change_route(or_else(real_path(path), path));
}
