#include "objects.h"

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
        driver_log_expect(path);
        log_loaded(path);
    }
}

/* A line reads "START-END r-xp OFFSET DEVICE INODE   PATH". */
static void note_mapping(struct buffer *records, const char *line, uint64_t wanted)
{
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
        objects_record(records, path, start, end, wanted >= start && wanted < end);
    else if (!shim_path[0])
        put_text(&BUFFER_OVER(shim_path), path);
}

/* Returns false if the file is empty or cannot be read. */
static bool note_mappings(struct buffer *records, const char *file, char *chunk, uint64_t wanted)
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
                note_mapping(records, chunk + line, wanted);
                line = i + 1;
            }
        }
        for (held = 0; line < end; line++)
            chunk[held++] = chunk[line];
        if (records->length > records->capacity / 2) {
            records_close(records);
            *records = records_open_large();
        }
    }
    SYSCALL(SYS_close, maps);
    return has_lines;
}

void objects_scan(const void *wanted)
{
    char *chunk = scratch_map(MAPS_CHUNK);
    struct buffer records = records_open_large();
    /* self is empty once the main thread has exited, but thread-self needs Linux 3.17. */
    if (chunk && !note_mappings(&records, "/proc/self/maps", chunk, (uint64_t)wanted))
        note_mappings(&records, "/proc/thread-self/maps", chunk, (uint64_t)wanted);
    records_close(&records);
    scratch_unmap(chunk, MAPS_CHUNK);
}
