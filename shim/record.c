#include "record.h"

#include "process.h"
#include "syscalls.h"
#include "trace_file.h"

#include <linux/limits.h>

#define LARGE_SIZE (512UL << 10)

static char spare[64UL << 10];
static bool spare_is_taken; /* never waited for */

static struct buffer open_spare(void)
{
    bool is_taken = __atomic_test_and_set(&spare_is_taken, __ATOMIC_ACQUIRE);
    return is_taken ? (struct buffer){0} : BUFFER_OVER(spare);
}

struct buffer records_open_large(void)
{
    char *data = scratch_map(LARGE_SIZE);
    return data ? (struct buffer){.data = data, .capacity = LARGE_SIZE} : open_spare();
}

struct buffer records_open(void)
{
    struct buffer records = open_spare();
    return records.data ? records : records_open_large();
}

void records_discard(struct buffer *records)
{
    if (records->data == spare)
        __atomic_clear(&spare_is_taken, __ATOMIC_RELEASE);
    else
        scratch_unmap(records->data, records->capacity);
}

/* A process's first records use up its time slice. On a busy machine the scheduler would then
 * preempt a short program more often at its last write, which is when another thread may crash on
 * what the destructors freed. Yielding now pays for the time before that can matter. */
static void yield_after_early_write(void)
{
    enum { EARLY_WRITES = 16 };
    static unsigned writes;
    if (process.registered_pid && __atomic_load_n(&writes, __ATOMIC_RELAXED) < EARLY_WRITES) {
        __atomic_add_fetch(&writes, 1, __ATOMIC_RELAXED);
        SYSCALL(SYS_sched_yield);
    }
}

bool records_close(struct buffer *records)
{
    while (records->length && records->data[records->length - 1] != '\n')
        records->length--;
    bool is_written = records->length && trace_append(records->data, records->length);
    records_discard(records);
    if (is_written)
        yield_after_early_write();
    return is_written;
}

void records_close_batched(struct buffer *records)
{
    if (records->length && !records->overflowed) {
        trace_append_batched(records->pid, records->data, records->length);
        records->length = 0;
    }
    records_close(records);
}

void record_begin(struct buffer *records, const char *event)
{
    put_text(records, "{\"v\":");
    put_number(records, TRACE_FORMAT);
    record_text(records, "e", event);
    records->pid = records->pid ? records->pid : current_pid();
    record_number(records, "pid", records->pid);
    /* Microseconds, so that readers whose numbers are doubles keep every digit. */
    record_number(records, "image", (int64_t)(run.image / 1000));
}

void record_key(struct buffer *records, const char *key)
{
    put_text(records, ",\"");
    put_text(records, key);
    put_text(records, "\":");
}

void record_text(struct buffer *records, const char *key, const char *value)
{
    record_key(records, key);
    put_json_string(records, value);
}

void record_number(struct buffer *records, const char *key, int64_t value)
{
    record_key(records, key);
    if (value < 0)
        put_text(records, "-");
    put_number(records, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void record_variables(struct buffer *records, char *const *environment)
{
    const char *separator = "";
    record_key(records, "env");
    put_text(records, "{");
    for (const char *name = TRACE_VARIABLES; *name; name = trace_next_name(name)) {
        const char *value = variable_in(environment, name);
        if (!value)
            continue;
        put_text(records, separator);
        put_json_string(records, name);
        put_text(records, ":");
        put_json_string(records, value);
        separator = ",";
    }
    put_text(records, "}");
}

void record_working_directory(struct buffer *records)
{
    if (records->capacity < records->length + 2 * (size_t)PATH_MAX)
        return;
    /* The buffer's unused end holds the name while it is escaped. */
    records->capacity -= PATH_MAX;
    char *directory = records->data + records->capacity;
    if (SYSCALL(SYS_getcwd, directory, PATH_MAX) > 0)
        record_text(records, "cwd", directory);
    records->capacity += PATH_MAX;
}

void record_end(struct buffer *records)
{
    put_text(records, "}\n");
}
