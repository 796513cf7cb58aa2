/* Records the objects that were added to the end of the loader's list since the last call. Another
 * thread may be freeing any entry, so entries are copied, and never read directly. If anything
 * looks wrong, objects_scan() reads /proc/self/maps instead. */
#include "next_definition.h"
#include "objects.h"
#include "process.h"
#include "record.h"
#include "safe_read.h"
#include "seen_hashes.h"
#include "syscalls.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/auxv.h>

#define MOST_STEPS 100000 /* freed entries could form a loop */
#define MOST_SEGMENTS 16
#define USUAL_DEPENDENCIES 8

/* Kept off the stack, which is too small for it in some threads. */
struct workspace {
    long memory;
    struct link_map entry;
    uint64_t key;
    char name[PATH_MAX], real_path[PATH_MAX];
    struct {
        Elf64_Ehdr file;
        Elf64_Phdr segments[MOST_SEGMENTS];
    } headers;
};

static const struct link_map *last_recorded; /* this entry may have been freed since */
static bool has_other_namespaces;

static uint64_t key_of(const struct link_map *entry, const char *name)
{
    return hash_text(hash_number('m', (uint64_t)entry->l_ld), name);
}

static bool copy(const struct workspace *work, void *to, const void *from, size_t size)
{
    return memory_copy(work->memory, to, from, size) == size;
}

static bool read_entry(struct workspace *work, const struct link_map *address)
{
    if (!copy(work, &work->entry, address, sizeof work->entry))
        return false;
    enum { USUAL_LENGTH = 256 };
    for (size_t size = USUAL_LENGTH; size <= PATH_MAX; size *= PATH_MAX / USUAL_LENGTH) {
        size_t copied = memory_copy(work->memory, work->name, work->entry.l_name, size);
        for (size_t i = 0; i < copied; i++) {
            if (!work->name[i]) {
                work->key = key_of(&work->entry, work->name);
                return true;
            }
        }
    }
    return false;
}

static bool is_listed(const struct workspace *work, const struct link_map *address)
{
    const struct link_map *previous = work->entry.l_prev, *next = NULL;
    if (!previous)
        return address == first_object();
    return copy(work, &next, &previous->l_next, sizeof(void *)) && next == address;
}

/* The entry's path as /proc/self/maps would give it. NULL for a relative name that leads
 * nowhere. */
static const char *real_path_of(struct workspace *work)
{
    long descriptor = open_path(work->name, O_PATH, 0), length = 0;
    if (descriptor >= 0) {
        char link[40];
        struct buffer text = BUFFER_OVER(link);
        put_text(&text, "/proc/self/fd/");
        put_number(&text, (uint64_t)descriptor);
        length = SYSCALL(SYS_readlinkat, AT_FDCWD, link, work->real_path, PATH_MAX - 1);
        SYSCALL(SYS_close, descriptor);
    }
    if (length <= 0)
        return work->name[0] == '/' && descriptor < 0 ? work->name : NULL;
    work->real_path[length] = '\0';
    return work->real_path;
}

static bool record_code(struct buffer *records, const char *path, uint64_t base,
                        const Elf64_Ehdr *file)
{
    const Elf64_Phdr *segments = (const void *)(file + 1);
    uint64_t page = getauxval(AT_PAGESZ);
    if (!trace_after_prefix((const char *)file->e_ident, ELFMAG) || file->e_phoff != sizeof *file ||
        file->e_phnum > MOST_SEGMENTS)
        return false;
    for (const Elf64_Phdr *segment = segments; segment < segments + file->e_phnum; segment++)
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
            objects_record(records, path, (base + segment->p_vaddr) & -page,
                           (base + segment->p_vaddr + segment->p_memsz + page - 1) & -page, false);
    return true;
}

static bool record_entry(struct buffer *records, struct workspace *work)
{
    if (!text_find(work->name, "/") ||
        work->entry.l_ld == own_dynamic) /* the program, or the vDSO */
        return true;
    const char *path = real_path_of(work);
    const void *base = (const void *)work->entry.l_addr;
    return path && copy(work, &work->headers, base, sizeof work->headers) &&
           record_code(records, path, work->entry.l_addr, &work->headers.file);
}

/* Walks back to the last entry that is still in the list and was recorded, and leaves a copy of it
 * in `work`. The address alone proves nothing, since a new entry may reuse that of a freed one. */
static const struct link_map *last_known(struct workspace *work)
{
    const struct link_map *address = __atomic_load_n(&last_recorded, __ATOMIC_RELAXED);
    for (int steps = 0; address && steps < MOST_STEPS; steps++, address = work->entry.l_prev) {
        if (!read_entry(work, address) || !is_listed(work, address))
            break;
        if (was_event_seen(work->key))
            return address;
    }
    return read_entry(work, first_object()) ? first_object() : NULL;
}

/* Returns false if some object may have been missed. */
static bool record_new_entries(struct buffer *records, struct workspace *work)
{
    const struct link_map *address = last_known(work);
    bool recorded_all = true;
    for (int steps = 0; address && work->entry.l_next; steps++) {
        const struct link_map *next = work->entry.l_next;
        if (steps > MOST_STEPS || !read_entry(work, next) || work->entry.l_prev != address)
            return false;
        if (!work->entry.l_ld) /* another thread is still mapping it, and will record it */
            break;
        if (dedup_event(work->key) != SEEN_BEFORE)
            recorded_all &= record_entry(records, work);
        if (records->length > records->capacity / 2) {
            records_close(records);
            *records = records_open();
        }
        address = next;
    }
    __atomic_store_n(&last_recorded, address, __ATOMIC_RELAXED);
    return address && recorded_all;
}

void objects_update(void)
{
    static struct workspace spare;
    static bool spare_is_taken; /* never waited for */
    bool has_spare = !__atomic_test_and_set(&spare_is_taken, __ATOMIC_ACQUIRE);
    struct workspace *work = has_spare ? &spare : scratch_map(sizeof *work);
    struct buffer records = records_open();
    bool is_done = false;
    if (work && !has_other_namespaces) {
        work->memory = memory_open();
        is_done = record_new_entries(&records, work);
        memory_close(work->memory);
    }
    if (has_spare)
        __atomic_clear(&spare_is_taken, __ATOMIC_RELEASE);
    else
        scratch_unmap(work, sizeof *work);
    /* In a full trace, a process may have done nothing else that is worth a record. */
    if (records.length)
        process_register(PRIORITY_HIGH);
    records_close(&records);
    if (!is_done && (process_is_registered() || process_register(PRIORITY_LOW)))
        objects_scan(NULL);
}

bool objects_add_if_only_new(struct buffer *records, const struct link_map *handle)
{
    /* The neighbouring entries may be freed at any time, so only their addresses are compared. */
    if (__atomic_load_n(&handle->l_next, __ATOMIC_RELAXED) || handle->l_name[0] != '/' ||
        handle->l_prev != __atomic_load_n(&last_recorded, __ATOMIC_RELAXED) ||
        trace_is_cuda_name(file_name_of(handle->l_name)))
        return false;
    /* Linkers put the dynamic section after the code. */
    if (dedup_event(key_of(handle, handle->l_name)) != SEEN_BEFORE)
        objects_record(records, handle->l_name, handle->l_addr, (uint64_t)handle->l_ld, false);
    __atomic_store_n(&last_recorded, handle, __ATOMIC_RELAXED);
    return true;
}

void objects_expect_unload(const struct link_map *handle)
{
    /* Its dependencies come after it, and may go with it; what comes before it usually stays. */
    const struct link_map *at = __atomic_load_n(&last_recorded, __ATOMIC_RELAXED);
    long memory = at == handle ? -1 : memory_open();
    for (int steps = 0; at && at != handle && steps < USUAL_DEPENDENCIES; steps++)
        if (memory_copy(memory, &at, &at->l_prev, sizeof(void *)) != sizeof(void *))
            at = NULL;
    memory_close(memory);
    if (at && at == handle)
        __atomic_store_n(&last_recorded, handle->l_prev, __ATOMIC_RELAXED);
}

void objects_expect_namespaces(void)
{
    has_other_namespaces = true;
}
