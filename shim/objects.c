#include "objects.h"

#include "contexts.h"
#include "driver_log.h"
#include "live_log.h"
#include "process.h"
#include "record.h"
#include "run.h"
#include "seen_hashes.h"
#include "syscalls.h"

#include <fcntl.h>

#define MAPS_CHUNK (32UL << 10)

static char shim_path[RUN_PATH_SIZE];

const char *objects_shim_path(void)
{
    return shim_path;
}

void objects_record(struct buffer *records, const char *path, uint64_t start, uint64_t end,
                    bool is_required)
{
    bool is_cuda = trace_is_cuda_name(file_name_of(path));
    if (!(is_required || is_cuda || trace_has_room(PRIORITY_LOW)) ||
        dedup_event(hash_text(start, path)) == SEEN_BEFORE)
        return;
    struct stat status;
    bool exists = stat_path(path, &status, 0);
    record_begin(records, "object");
    record_text(records, "path", path);
    record_number(records, "start", (int64_t)start);
    record_number(records, "end", (int64_t)end);
    if (exists) {
        record_number(records, "size", status.st_size);
        record_number(records, "mtime",
                      status.st_mtim.tv_sec * 1000000 + status.st_mtim.tv_nsec / 1000);
    }
    record_end(records);

    if (dedup_event(hash_number(hash_number('f', status.st_dev), status.st_ino)) != SEEN_FIRST)
        return;
    __atomic_add_fetch(&process.files, 1, __ATOMIC_RELAXED);
    if (is_cuda) {
        process.saw_cuda = true;
        contexts_note_library(path);
        driver_log_expect(path);
        log_loaded(path);
    }
}

struct scan {
    struct buffer records;
    uint64_t wanted;
};

/* A line reads "START-END r-xp OFFSET DEVICE INODE   PATH". */
static void note_mapping(void *context, const char *line)
{
    struct scan *scan = context;
    uint64_t start = parse_number(&line, 16);
    line += *line == '-';
    uint64_t end = parse_number(&line, 16);
    if (!line[0] || !line[1] || !line[2] || line[3] != 'x')
        return;
    const char *path = text_find(line, "/");
    if (!path)
        return;
    uint64_t own_address = (uint64_t)&objects_scan;
    if (own_address < start || own_address >= end)
        objects_record(&scan->records, path, start, end,
                       scan->wanted >= start && scan->wanted < end);
    else if (!shim_path[0])
        put_text(&BUFFER_OVER(shim_path), path);
    if (scan->records.length > scan->records.capacity / 2) {
        records_close(&scan->records);
        scan->records = records_open_large();
    }
}

/* Returns false if the file is empty or cannot be read. */
static bool read_mappings(const char *file, char *chunk, mapping_handler *handle, void *context)
{
    long maps = open_path(file, O_RDONLY, 0), got;
    if (maps < 0)
        return false;
    size_t held = 0;
    bool has_lines = false;
    while ((got = SYSCALL(SYS_read, maps, chunk + held, MAPS_CHUNK - held)) > 0) {
        has_lines = true;
        size_t end = held + (size_t)got, line = 0;
        for (size_t i = held; i < end; i++) {
            if (chunk[i] == '\n') {
                chunk[i] = '\0';
                handle(context, chunk + line);
                line = i + 1;
            }
        }
        for (held = 0; line < end; line++)
            chunk[held++] = chunk[line];
    }
    SYSCALL(SYS_close, maps);
    return has_lines;
}

void for_each_mapping(mapping_handler *handle, void *context)
{
    char *chunk = scratch_map(MAPS_CHUNK);
    /* self is empty once the main thread has exited, but thread-self needs Linux 3.17. */
    if (chunk && !read_mappings("/proc/self/maps", chunk, handle, context))
        read_mappings("/proc/thread-self/maps", chunk, handle, context);
    scratch_unmap(chunk, MAPS_CHUNK);
}

void objects_scan(const void *wanted)
{
    struct scan scan = {records_open_large(), (uint64_t)wanted};
    for_each_mapping(note_mapping, &scan);
    records_close(&scan.records);
}
