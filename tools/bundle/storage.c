#include "bundle/storage.h"

#include "trace/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define LARGEST_BUNDLE (64UL << 20)
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* Renames `draft` to `path`, unless the snapshot there covers more of the trace. Ranks that end
 * together each save one, and the last to save may have read the least. */
static bool replace_unless_older(const char *draft, const char *path, const char *trace_path,
                                 long trace_size)
{
    int lock = open(trace_path, O_WRONLY | O_NONBLOCK | O_CLOEXEC); /* NFS locks only writers */
    for (int tries = 0; tries < 200 && flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         tries++)
        usleep(10000);
    struct stat trace;
    const struct snapshot *saved = stat(trace_path, &trace) == 0 && trace.st_size > trace_size
                                       ? load_snapshot_beside(trace_path)
                                       : NULL;
    bool is_replaced = !(saved && saved->trace_size > trace_size) && rename(draft, path) == 0;
    if (lock >= 0)
        close(lock);
    return is_replaced;
}

const char *write_draft(const struct snapshot *snapshot, const char *path, size_t limit)
{
    const char *draft = format("%s.%d", path, getpid());
    int descriptor = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    FILE *file = descriptor >= 0 ? fdopen(descriptor, "w") : NULL;
    if (!file)
        return NULL;
    json_t *json = json_pack("{s:i, s:o}", BUNDLE_FORMAT_KEY, SNAPSHOT_FORMAT, "snapshot",
                             snapshot_to_json(snapshot));
    const char *text = json_line(json, JSON_COMPACT);
    bool is_whole = strlen(text) <= limit && fputs(text, file) >= 0;
    if (fclose(file) == 0 && is_whole)
        return draft;
    unlink(draft);
    return NULL;
}

void save_snapshot_beside(const struct snapshot *snapshot, const char *trace_path)
{
    const char *path = format("%s" SNAPSHOT_SUFFIX, trace_path),
               *draft = write_draft(snapshot, path, SIZE_MAX);
    if (draft && !replace_unless_older(draft, path, trace_path, snapshot->trace_size))
        unlink(draft);
}

struct snapshot *load_snapshot_beside(const char *trace_path)
{
    const char *path = format("%s" SNAPSHOT_SUFFIX, trace_path), *error;
    struct stat saved, trace;
    /* In a shared directory, someone else could have put it there. */
    if (lstat(path, &saved) != 0 || stat(trace_path, &trace) != 0 || !S_ISREG(saved.st_mode) ||
        (saved.st_uid != trace.st_uid && saved.st_uid != geteuid()))
        return NULL;
    struct bytes content = map_file(path);
    struct snapshot *snapshot = content.data ? bundle_parse(content, &error) : NULL;
    unmap_file(content);
    return snapshot;
}

struct snapshot *bundle_parse(struct bytes content, const char **error)
{
    json_error_t syntax;
    if (content.size > LARGEST_BUNDLE) {
        *error = "it is no trace, and larger than the limit of 64 MiB for a bundle";
        return NULL;
    }
    /* Editors on Windows add a byte-order mark. */
    size_t mark = strlen(BYTE_ORDER_MARK);
    if (content.size > mark && memcmp(content.data, BYTE_ORDER_MARK, mark) == 0)
        content = (struct bytes){content.data + mark, content.size - mark};
    /* Left to itself, Jansson opens /dev/urandom; reading a bundle touches no other file. */
    json_object_seed((size_t)&syntax >> 4 | 1);
    json_t *json = json_loadb(content.data, content.size, 0, &syntax);
    long version = json_get_integer(json, BUNDLE_FORMAT_KEY);
    struct snapshot *snapshot = NULL;
    struct bytes start = {content.data, content.size < 256 ? content.size : 256};
    if (!json && bytes_after(start, BUNDLE_FORMAT_KEY).data)
        *error = format("the bundle is damaged or cut short at byte %d; ask for it again",
                        syntax.position);
    else if (version < 1)
        *error = content.size ? "it is neither a cudatrace trace nor a bundle; for a program's "
                                "output, use cudatrace explain"
                              : "it is empty";
    else if (version > SNAPSHOT_FORMAT)
        *error = format("it has bundle format %ld, and this cudatrace reads up to %d; upgrade it",
                        version, SNAPSHOT_FORMAT);
    else if (!(snapshot = snapshot_from_json(json_object_get(json, "snapshot"), error)))
        *error = format("the bundle is damaged: its field %s is missing or wrong", *error);
    json_decref(json);
    return snapshot;
}
