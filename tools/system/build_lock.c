#include "system/build_lock.h"

#include "system/root.h"

#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define LOCK_NAME "/lock"
#define POLL_MICROSECONDS 250000 /* PyTorch looks every tenth of a second */
#define LARGEST_MAPPING (1UL << 30)
#define SEARCH_SECONDS 1
#define LONGEST_PATH 1024
#define LONGEST_HEADER_TEXT 8

static const char *in_root_of(const struct live_process *process, const char *path)
{
    return format("%s%s", or_else(process->root, ""), path);
}

/* True if the main thread is in a timed sleep, and keeps waking from it. */
static bool is_polling(long pid)
{
    const char *place = read_text(&this_machine, format("/proc/%ld/wchan", pid));
    if (!matches_any(place, "*nanosleep* do_select* poll_schedule_timeout*"))
        return false;
    long before = sleep_count_of_thread(pid);
    usleep(POLL_MICROSECONDS);
    return sleep_count_of_thread(pid) > before;
}

static void add_paths_in(string_list *paths, const char *bytes, size_t size)
{
    const char *end = bytes + size;
    for (const char *at = bytes; (at = memmem(at, (size_t)(end - at), LOCK_NAME, sizeof LOCK_NAME));
         at++) {
        const char *start = at;
        while (start > bytes && at - start < LONGEST_PATH && (unsigned char)start[-1] >= ' ')
            start--;
        /* The end of an object's header may look like text. */
        for (int skipped = 0; skipped <= LONGEST_HEADER_TEXT && start + skipped < at; skipped++)
            add_unique(paths, format("%s", start + skipped));
    }
}

/* A build may be in any directory, but a process that polls a lock has its path in memory. This
 * searches the heap. Returns false if we may not read it. */
static bool add_locks_in_memory(string_list *paths, long pid)
{
    static char chunk[1 << 20];
    int memory = open(format("/proc/%ld/mem", pid), O_RDONLY | O_CLOEXEC);
    if (memory < 0)
        return false;
    double deadline = monotonic_seconds() + SEARCH_SECONDS;
    EACH (line, split(read_text(&this_machine, format("/proc/%ld/maps", pid)), "\n")) {
        unsigned long start = 0, end = 0;
        if (!contains(line, " rw-p ") || strchr(line, '/') ||
            sscanf(line, "%lx-%lx", &start, &end) != 2 || end - start > LARGEST_MAPPING)
            continue;
        for (; start < end && monotonic_seconds() < deadline;
             start += sizeof chunk - LONGEST_PATH) {
            ssize_t size =
                pread(memory, chunk, end - start < sizeof chunk ? end - start : sizeof chunk,
                      (off_t)start);
            if (size > 0)
                add_paths_in(paths, chunk, (size_t)size);
        }
    }
    close(memory);
    return monotonic_seconds() < deadline || paths->count;
}

static string_list locks_in_usual_directory(const struct live_process *process)
{
    variable_list variables = process->environment;
    const char *chosen = variable_of(variables, "TORCH_EXTENSIONS_DIR"),
               *cache = or_else(variable_of(variables, "XDG_CACHE_HOME"),
                                format("%s/.cache", or_else(variable_of(variables, "HOME"), "")));
    return find_any_paths(new_root(process->root),
                          or_else(chosen, path_join(cache, "torch_extensions")),
                          "*" LOCK_NAME " */*" LOCK_NAME);
}

/* A process that has the file open, as a build has its lock; or 0. */
static long holder_of(const char *path, const struct stat *lock)
{
    EACH (pid, list_directory(&this_machine, "/proc"))
        EACH (link, leading_number(pid) ? find_paths(&this_machine, format("/proc/%s/fd", pid), "*")
                                        : (string_list){0}) {
            struct stat status;
            if (equal(base_name(link_target(&this_machine, link)), base_name(path)) &&
                stat(link, &status) == 0 && status.st_ino == lock->st_ino &&
                status.st_dev == lock->st_dev)
                return leading_number(pid);
        }
    return 0;
}

/* Other programs have files of that name too, which must not be removed. */
static bool is_build_directory(const struct live_process *process, const char *directory)
{
    const char *chosen = variable_of(process->environment, "TORCH_EXTENSIONS_DIR");
    return contains(directory, "/torch_extensions/") ||
           (chosen && starts_with(directory, chosen)) ||
           find_any_paths(new_root(process->root), directory, "build.ninja main.cpp").count ||
           ANY(file, process->files, equal(library_stem(file->path), "libtorch_python"));
}

struct wait *wait_for_build_lock(const struct live_process *process)
{
    if (!is_polling(process->pid))
        return NULL;
    string_list paths = {0};
    bool is_inferred = !add_locks_in_memory(&paths, process->pid);
    EACH (found, is_inferred ? locks_in_usual_directory(process) : paths) {
        const char *path = absolute_path(process->directory, found),
                   *directory = real_path(new_root(process->root), directory_of(path));
        struct stat status;
        /* Newer releases lock the file with flock, and leave it behind after the build. */
        if (!directory || ANY(file, process->files, equal(directory_of(file->path), directory)) ||
            lstat(in_root_of(process, path), &status) != 0 || !S_ISREG(status.st_mode) ||
            status.st_size || !is_build_directory(process, directory))
            continue;
        long holder = holder_of(path, &status);
        if (holder != process->pid)
            return NEW(struct wait, holder ? WAIT_HELD_LOCK : WAIT_STALE_LOCK, path,
                       .other_pid = holder, time(NULL) - status.st_mtime, is_inferred);
    }
    return NULL;
}
