#include "trace/writer.h"

#include "base/files.h"
#include "base/path.h"

#include <cudatrace/trace.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

static bool append_to_trace(const char *path, struct bytes lines, bool creates)
{
    int descriptor = open(
        path, O_WRONLY | O_APPEND | (creates ? O_CREAT : 0) | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
        0600);
    struct stat status;
    void (*handler)(int) = signal(SIGXFSZ, SIG_IGN);
    bool is_written = descriptor >= 0 && fstat(descriptor, &status) == 0 &&
                      status.st_uid == geteuid() && status.st_nlink == 1 &&
                      write(descriptor, lines.data, lines.size) == (ssize_t)lines.size;
    signal(SIGXFSZ, handler);
    close(descriptor);
    return is_written;
}

/* Tries for the file's lock so many times, a millisecond apart. */
static void move_records(const char *path, const char *trace_path, int most_tries)
{
    struct stat status;
    int pending = open_regular(path, &status);
    if (pending < 0)
        return;
    bool has_lock;
    for (int tries = 1; !(has_lock = flock(pending, LOCK_EX | LOCK_NB) == 0) && tries < most_tries;
         tries++)
        usleep(1000);
    if (has_lock && fstat(pending, &status) == 0 && status.st_nlink) {
        struct bytes lines = read_descriptor(pending, TRACE_DEFAULT_MAX_BYTES);
        lines.size = lines.data ? strnlen(lines.data, lines.size) : 0;
        if (lines.data && append_to_trace(trace_path, lines, false))
            unlink(path);
    }
    close(pending);
}

/* Moves the records of each file whose name is the trace's, and then matches `suffix`. It allocates
 * nothing unless there is such a file, since a caller may poll for days. */
static void move_from(const char *prefix, const char *suffix, const char *trace_path,
                      int most_tries)
{
    char directory[64], path[PATH_MAX];
    snprintf(directory, sizeof directory, "%s%u", prefix, geteuid());
    DIR *entries = private_directory(directory, false) ? opendir(directory) : NULL;
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (!matches_any(trace_after_prefix(entry->d_name, base_name(trace_path)), suffix))
            continue;
        snprintf(path, sizeof path, "%s/%s", directory, entry->d_name);
        move_records(path, trace_path, most_tries);
    }
    closedir(entries);
}

/* The pending file is locked only during a write, and a batch for as long as its process lives. */
void move_pending_records(const char *trace_path)
{
    move_from(TRACE_FALLBACK_PREFIX, TRACE_PENDING_SUFFIX, trace_path, 1000);
    move_from(TRACE_BATCH_PREFIX, ".*", trace_path, 1);
}

void append_record(const char *path, const char *event, json_t *fields)
{
    json_t *record = json_pack("{s:i, s:s}", "v", TRACE_FORMAT, "e", event);
    json_object_update(record, fields);
    const char *line = json_line(record, JSON_COMPACT);
    move_pending_records(path);
    append_to_trace(path, (struct bytes){line, strlen(line)}, true);
    json_decref(fields);
}
