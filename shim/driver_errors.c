/* A failed call logs its reasons, and then "Returning STATUS (NAME) from CALL". Some log only a
 * reason. The lines of each thread gather in a call_log until the call is over. Calls with the same
 * lines and the same callers are one failure, which has a count. */
#include "driver_errors.h"

#include "callers.h"
#include "process.h"
#include "record.h"

#include <time.h>

#define MOST_CALLERS 6 /* the driver, a runtime and libc may each come twice */
#define MOST_FAILURES 256
#define LONGEST_LINE 600
#define MOST_WALKS 256    /* stack walks for one line; a program may poll with a failing call */
#define MOST_THREADS 4    /* that are failing at once */
#define MOST_PAUSES 10000 /* about a second in all */

struct failure {
    uint64_t id, site, count, recorded_count;
    uint64_t serial, opens; /* the numbers of driver errors and of dlopens when it last happened */
};

struct call_log {
    char text[4 * LONGEST_LINE];
    size_t length, caller_count;
    uint64_t text_hash, callers[MOST_CALLERS];
    uint64_t site; /* a hash of the text and the stack depth, for when the callers are unknown */
    uint64_t serial;
    long thread;
};

static struct {
    long holder; /* the thread that has the lock, or 0 */
    bool is_stuck;
    size_t count;
    struct failure failures[MOST_FAILURES + 1]; /* the last is for the latest that did not fit */
    struct call_log unfinished[MOST_THREADS], overflow;
    struct {
        uint32_t tag, count;
    } walks[64];
} state;

/* A busy machine may stop the holder for a while, and a signal handler may stop it for good. So the
 * wait has a limit, and once that is reached nobody waits again. Returns false without the lock. */
static bool lock_state(long thread)
{
    for (int tries = 0; tries < MOST_PAUSES; tries++) {
        long holder = 0;
        if (__atomic_compare_exchange_n(&state.holder, &holder, thread, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED))
            return true;
        if (holder == thread || __atomic_load_n(&state.is_stuck, __ATOMIC_RELAXED))
            return false;
        SYSCALL(SYS_nanosleep, &(struct timespec){.tv_nsec = 50000});
    }
    __atomic_store_n(&state.is_stuck, true, __ATOMIC_RELAXED);
    return false;
}

static void unlock_state(void)
{
    __atomic_store_n(&state.is_stuck, false, __ATOMIC_RELAXED);
    __atomic_store_n(&state.holder, 0, __ATOMIC_RELEASE);
}

/* `call_log` is NULL for a repeat, whose text and callers the trace already has. */
static void record_failure(struct failure *failure, const struct call_log *call_log)
{
    struct buffer records = event_begin("driver_error");
    record_number(&records, "id", (int64_t)failure->id);
    record_number(&records, "count", (int64_t)failure->count);
    record_number(&records, "serial", (int64_t)failure->serial);
    record_number(&records, "opens", (int64_t)failure->opens);
    if (call_log) {
        record_text(&records, "text", call_log->text);
        record_key(&records, "callers");
        put_text(&records, "[");
        for (size_t i = 0; i < call_log->caller_count; i++) {
            put_text(&records, i ? "," : "");
            put_number(&records, call_log->callers[i]);
        }
        put_text(&records, "]");
    }
    event_end(&records);
    failure->recorded_count = failure->count;
}

/* The failure with that id. If the stack was not walked, the latest failure from the same site. */
static struct failure *known_failure(uint64_t id, const struct call_log *call_log)
{
    struct failure *latest = NULL;
    for (struct failure *failure = state.failures; failure < state.failures + state.count;
         failure++) {
        if (failure->id == id)
            return failure;
        if (failure->site == call_log->site && !call_log->caller_count &&
            (!latest || failure->serial > latest->serial))
            latest = failure;
    }
    return latest;
}

/* Counts the gathered lines as one failure, and empties the call_log. */
static void finish_call_log(struct call_log *call_log)
{
    if (!call_log->length)
        return;
    uint64_t id = call_log->text_hash;
    for (size_t i = 0; i < call_log->caller_count; i++)
        id = hash_number(id, call_log->callers[i]);
    id = id >> 12 | 1; /* fits a double */
    struct failure *failure = known_failure(id, call_log),
                   *overflow = &state.failures[MOST_FAILURES];
    if (!failure) {
        state.count += state.count <= MOST_FAILURES;
        *(failure = &state.failures[state.count - 1]) =
            (struct failure){id, .site = call_log->site};
    }
    failure->count++;
    failure->site = call_log->site;
    failure->serial = call_log->serial;
    failure->opens = process.opens;
    if (failure == overflow && failure->count == 1)
        state.overflow = *call_log;
    /* Recorded each time the count doubles, for a process that is killed before it can record the
     * total. */
    if (failure != overflow && !(failure->count & (failure->count - 1)))
        record_failure(failure, failure->count == 1 ? call_log : NULL);
    call_log->length = call_log->text_hash = 0;
}

static bool should_walk_stack(uint64_t hash)
{
    __typeof__(&*state.walks) walks =
        &state.walks[hash % (sizeof state.walks / sizeof *state.walks)];
    if (walks->tag != hash >> 32)
        walks->tag = (uint32_t)(hash >> 32), walks->count = 0;
    return walks->count < MOST_WALKS && ++walks->count;
}

static bool is_from_other_call(const struct call_log *call_log, const uint64_t *callers,
                               size_t count)
{
    /* The first caller is in the driver, and differs from line to line. */
    return count > 1 && call_log->caller_count > 1 &&
           (callers[1] != call_log->callers[1] ||
            callers[count - 1] != call_log->callers[call_log->caller_count - 1]);
}

/* The thread's unfinished call_log, or else a free one, or else the oldest, which is finished
 * first. */
static struct call_log *call_log_of(long thread)
{
    struct call_log *chosen = state.unfinished;
    for (struct call_log *call_log = state.unfinished; call_log < state.unfinished + MOST_THREADS;
         call_log++) {
        if (call_log->length && call_log->thread == thread)
            return call_log;
        if (chosen->length && (!call_log->length || call_log->serial < chosen->serial))
            chosen = call_log;
    }
    finish_call_log(chosen);
    chosen->thread = thread;
    return chosen;
}

/* A line begins a new call if it has other callers than the lines before it, repeats the only line
 * before it, or does not fit. "Returning" ends a call. */
void driver_errors_add(const char *line, size_t length)
{
    static char text[LONGEST_LINE + 2];
    long thread = SYSCALL(SYS_gettid);
    if (!lock_state(thread))
        return;
    size_t kept = 0;
    for (; kept < length && kept < LONGEST_LINE && line[kept] && line[kept] != '\n'; kept++)
        text[kept] = line[kept];
    text[kept++] = '\n', text[kept] = '\0';
    uint64_t hash = hash_text(0, text), callers[MOST_CALLERS];
    size_t count = should_walk_stack(hash_number(hash, (uint64_t)callers))
                       ? find_callers(callers, MOST_CALLERS)
                       : 0;

    struct call_log *call_log = call_log_of(thread);
    if (call_log->length + kept >= sizeof call_log->text ||
        is_from_other_call(call_log, callers, count) || call_log->text_hash == hash_number(0, hash))
        finish_call_log(call_log);
    if (!call_log->length)
        call_log->serial = ++process.driver_errors;
    if (!call_log->length || count)
        call_log->caller_count = count;
    for (size_t i = 0; i < count; i++)
        call_log->callers[i] = callers[i];
    struct buffer lines = {call_log->text, call_log->length, .capacity = sizeof call_log->text};
    put_bytes(&lines, text, kept);
    call_log->length = lines.length;
    call_log->text_hash = hash_number(call_log->text_hash, hash);
    call_log->site = hash_number(call_log->text_hash, (uint64_t)callers);
    if (text_find(text, "Returning "))
        finish_call_log(call_log);
    unlock_state();
}

void driver_errors_flush(void)
{
    if (!process.driver_errors || !lock_state(SYSCALL(SYS_gettid)))
        return;
    for (size_t i = 0; i < MOST_THREADS; i++)
        finish_call_log(&state.unfinished[i]);
    for (size_t i = 0; i < state.count; i++)
        if (state.failures[i].count > state.failures[i].recorded_count)
            record_failure(&state.failures[i], i == MOST_FAILURES ? &state.overflow : NULL);
    unlock_state();
}

void driver_errors_forget(void)
{
    if (!process.driver_errors && !state.holder)
        return;
    state.count = 0;
    for (size_t i = 0; i < MOST_THREADS; i++)
        state.unfinished[i].length = state.unfinished[i].text_hash = 0;
    unlock_state();
}
