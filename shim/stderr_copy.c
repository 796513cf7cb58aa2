/* The first 4 KiB are recorded line by line, so that they survive a crash. The rest goes into a
 * ring buffer, which is recorded when the process ends. No lock is taken: writers that race can
 * only garble the copy. */
#include "stderr_copy.h"

#include "own_stack.h"
#include "process.h"
#include "record.h"
#include "stderr_target.h"

#define START_SIZE (4UL << 10)
#define RING_SIZE (8UL << 10)
#define FLOOD_SIZE (1UL << 20)
#define MOST_EARLY_RECORDS 64

static char start[START_SIZE], ring[RING_SIZE];
static struct {
    long pid;
    uint64_t length, recorded;              /* bytes written to stderr, and recorded */
    uint64_t opens, driver_errors;          /* their numbers at the last write */
    uint64_t redirected_at, redirected_end; /* the span that has all the redirected text */
    unsigned early_records;
    bool is_rest_deferred; /* a record has said that the rest is written only at the end */
} output;

void stderr_copy_begin(void)
{
    output.pid = current_pid();
}

void stderr_copy_forget(void)
{
    if (output.pid)
        output = (__typeof__(output)){.pid = current_pid()};
}

static char byte_at(uint64_t offset)
{
    char byte = *(offset < START_SIZE ? &start[offset] : &ring[offset % RING_SIZE]);
    return (char)(byte ? byte : ' ');
}

static void record_range(uint64_t from, uint64_t to, bool more_follows)
{
    char *text = scratch_map(RING_SIZE + 1);
    if (!text)
        return;
    for (uint64_t offset = from; offset < to; offset++)
        text[offset - from] = byte_at(offset);
    struct buffer records = event_begin("output");
    record_number(&records, "at", (int64_t)from);
    record_number(&records, "opens", (int64_t)output.opens);
    record_number(&records, "serial", (int64_t)output.driver_errors);
    if (more_follows)
        record_number(&records, "more", 1);
    if (output.redirected_end > from && output.redirected_at < to) {
        record_number(&records, "redirected_at", (int64_t)output.redirected_at);
        record_number(&records, "redirected_end", (int64_t)output.redirected_end);
    }
    record_text(&records, "text", text);
    event_end(&records);
    scratch_unmap(text, RING_SIZE + 1);
}

/* Records the text from the end of the last record up to `end`, as far as the ring still has it. */
static void record_up_to(uint64_t end, bool more_follows)
{
    uint64_t from = __atomic_load_n(&output.recorded, __ATOMIC_RELAXED);
    if (from > end || !__atomic_compare_exchange_n(&output.recorded, &from, end, false,
                                                   __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        return;
    if (from < START_SIZE && end > START_SIZE) {
        record_range(from, START_SIZE, true);
        from = START_SIZE;
    }
    record_range(end - from > RING_SIZE ? end - RING_SIZE : from, end, more_follows);
}

static inline void copy(char *to, const char *from, size_t length)
{
    enum { STEP = 16 };
    if (length < STEP) {
        for (size_t i = 0; i < length; i++)
            to[i] = from[i];
        return;
    }
    for (size_t i = 0; i + STEP < length; i += STEP)
        __builtin_memcpy(to + i, from + i, STEP);
    __builtin_memcpy(to + length - STEP, from + length - STEP, STEP);
}

static inline void store(uint64_t at, const char *text, size_t length)
{
    uint64_t end = at + length, from = at;
    if (at < START_SIZE) {
        from = end < START_SIZE ? end : START_SIZE;
        copy(start + at, text, from - at);
    }
    from = end - from > RING_SIZE ? end - RING_SIZE : from;
    size_t room = RING_SIZE - from % RING_SIZE, first = end - from < room ? end - from : room;
    copy(ring + from % RING_SIZE, text + (from - at), first);
    copy(ring, text + (from - at) + first, end - from - first);
}

/* True for an update of a progress bar. Those would push every message out of the ring. */
static inline bool is_redrawn(const char *text, size_t length)
{
    if (text[0] != '\r' && text[length - 1] != '\r')
        return false;
    while (length && text[length - 1] != '\n')
        length--;
    return !length;
}

/* Returns the offset for a write of `length` bytes. An atomic addition makes a write a tenth
 * slower, so past FLOOD_SIZE a plain one is used, and a race may lose a line. */
static inline uint64_t reserve(size_t length)
{
    uint64_t at = __atomic_load_n(&output.length, __ATOMIC_RELAXED);
    if (at < FLOOD_SIZE)
        return __atomic_fetch_add(&output.length, length, __ATOMIC_RELAXED);
    __atomic_store_n(&output.length, at + length, __ATOMIC_RELAXED);
    return at;
}

static void record_early(void *end)
{
    record_up_to(*(uint64_t *)end, output.is_rest_deferred);
}

static void record_if_due(uint64_t end, bool ends_line)
{
    bool is_last = end >= START_SIZE || output.early_records >= MOST_EARLY_RECORDS;
    if ((!is_last && !ends_line) || !process_is_registered())
        return;
    output.early_records++;
    output.is_rest_deferred = is_last;
    if (trace_has_room(PRIORITY_LOW) || (process.saw_cuda && trace_has_room(PRIORITY_MEDIUM)))
        on_own_stack(record_early, &end);
}

static inline void add(enum stderr_target target, const char *text, size_t length)
{
    /* The target comes first: /dev/null accepts a pointer that cannot be read. */
    if (target == STDERR_DISCARDED || is_redrawn(text, length))
        return;
    uint64_t at = reserve(length);
    if (target == STDERR_REDIRECTED) {
        output.redirected_at = output.redirected_end ? output.redirected_at : at;
        output.redirected_end = at + length;
    }
    store(at, text, length);
    output.opens = process.opens;
    output.driver_errors = process.driver_errors;
    if (!output.is_rest_deferred && process.registered_pid == output.pid)
        record_if_due(at + length, text[length - 1] == '\n');
}

void stderr_copy_add(const char *text, size_t length)
{
    add(stderr_target(output.pid), text, length);
}

void stderr_copy_add_for(enum stderr_target target, const char *text, size_t length)
{
    add(target, text, length);
}

bool stderr_copy_has_python_error(void)
{
    static const char signs[][20] = {".py\", line ", "No module named ", "\nE   "};
    size_t in_start = output.length < START_SIZE ? output.length : START_SIZE;
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
        if (bytes_have(start, in_start, signs[i]) ||
            (output.length > START_SIZE && bytes_have(ring, RING_SIZE, signs[i])))
            return true;
    return false;
}

bool stderr_copy_is_pending(void)
{
    return (output.length > output.recorded || output.is_rest_deferred) &&
           output.pid == current_pid();
}

void stderr_copy_flush(void)
{
    if (!stderr_copy_is_pending() ||
        !trace_has_room(process.saw_cuda ? PRIORITY_HIGH : PRIORITY_MEDIUM))
        return;
    output.is_rest_deferred = false;
    record_up_to(__atomic_load_n(&output.length, __ATOMIC_RELAXED), false);
}

bool stderr_copy_end(void)
{
    if (output.pid != current_pid())
        return false;
    if (output.length && process_is_registered())
        record_up_to(output.length, true);
    output.pid = 0;
    return true;
}
