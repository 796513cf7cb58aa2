#include "contexts.h"

#include "objects.h"
#include "process.h"
#include "record.h"
#include "seen_hashes.h"

#define MOST_DEVICE_FILES 64

static bool has_driver, has_recorded_call;

void contexts_record(int device)
{
    long pid = current_pid();
    has_recorded_call = true;
    if (dedup_event(hash_number(hash_number('x', (uint64_t)pid), (uint32_t)device)) == SEEN_BEFORE)
        return;
    struct buffer records = event_begin_as(pid, "context");
    record_number(&records, "device", device);
    event_end(&records);
    trace_flush();
}

void contexts_note_library(const char *path)
{
    if (trace_after_prefix(file_name_of(path), "libcuda.so"))
        has_driver = true;
}

struct gpu_mappings {
    bool has_unified_memory;
    uint64_t device_files; /* bit N stands for /dev/nvidiaN */
};

static void note_mapping(void *context, const char *line)
{
    struct gpu_mappings *found = context;
    const char *rest = trace_context_mapping(line);
    if (rest && text_equal(rest, TRACE_UNIFIED_MEMORY))
        found->has_unified_memory = true;
    else if (rest && *rest >= '0' && *rest <= '9')
        found->device_files |= 1ULL << parse_number(&rest, 10) % MOST_DEVICE_FILES;
}

void contexts_flush(void)
{
    struct gpu_mappings found = {0};
    if (has_driver && !has_recorded_call)
        for_each_mapping(note_mapping, &found);
    for (int number = 0; found.has_unified_memory && number < MOST_DEVICE_FILES; number++) {
        if (!(found.device_files >> number & 1))
            continue;
        struct buffer records = event_begin("context");
        record_number(&records, "device_file", number);
        event_end(&records);
    }
}
