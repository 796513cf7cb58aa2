#include "lookups.h"

#include "live_log.h"
#include "process.h"
#include "record.h"

static char entries[8192];
static size_t entries_length;
static bool busy; /* never waited for: whoever finds it set goes without the batch */

static bool take_batch(void)
{
    return !__atomic_test_and_set(&busy, __ATOMIC_ACQUIRE);
}

static void release_batch(void)
{
    __atomic_clear(&busy, __ATOMIC_RELEASE);
}

static void put_entry(struct buffer *buffer, const char *library, const char *symbol, int version,
                      const void *caller)
{
    put_text(buffer, "[");
    put_json_string(buffer, library);
    put_text(buffer, ",");
    put_json_string(buffer, symbol);
    put_text(buffer, ",");
    put_number(buffer, version > 0 ? (uint64_t)version : 0);
    put_text(buffer, ",");
    put_number(buffer, (uint64_t)caller);
    put_text(buffer, "]");
}

static bool add_to_batch(const char *library, const char *symbol, int version, const void *caller)
{
    if (!take_batch())
        return false;
    struct buffer batch = BUFFER_OVER(entries);
    batch.length = entries_length;
    put_text(&batch, entries_length ? "," : "");
    put_entry(&batch, library, symbol, version, caller);
    if (!batch.overflowed)
        entries_length = batch.length;
    release_batch();
    return !batch.overflowed;
}

void lookups_record(const char *library, const char *symbol, int version, bool found,
                    const void *caller)
{
    if (!process_register(PRIORITY_HIGH))
        return;
    process.saw_cuda = true;
    log_lookup(library, symbol, found);
    if (found && add_to_batch(library, symbol, version, caller))
        return;
    struct buffer records = event_begin(found ? "hits" : "misses");
    record_key(&records, "symbols");
    put_text(&records, "[");
    put_entry(&records, library, symbol, version, caller);
    put_text(&records, "]");
    event_end(&records);
}

void lookups_move_batch(struct buffer *records)
{
    if (!take_batch())
        return;
    if (entries_length) {
        record_begin(records, "hits");
        record_key(records, "symbols");
        put_text(records, "[");
        put_bytes(records, entries, entries_length);
        put_text(records, "]");
        record_end(records);
        entries_length = 0;
    }
    release_batch();
}

void lookups_forget_batch(void)
{
    entries_length = 0;
    release_batch();
}
