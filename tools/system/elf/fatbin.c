/* Reads the headers of a fatbin, nvcc's container for GPU code. They are never compressed. */
#include "system/elf/device_code.h"

#include <unistd.h>

#define FLAG_ARCHITECTURE_SPECIFIC 0x100000U
#define FLAG_FAMILY_SPECIFIC 0x200000U
#define MOST_TARGETS 256
#define MOST_PADDING 4096
#define LARGEST_EMPTY_CUBIN 8192

_Static_assert(sizeof(Elf64_Ehdr) <= sizeof(struct container_header) + sizeof(struct entry_header),
               "read_at reads no more than its window holds");

struct target {
    unsigned kind, number, oldest_isa;
    const char *suffix;
};

/* The headers are far apart, and pread of one costs a fraction of a page fault in the mapping. */
struct fatbin {
    const char *path;
    struct bytes section;
    int descriptor; /* -1 to read the memory */
    off_t file_offset;
    /* The last read, which for a container's header holds its first entry's too. */
    char window[sizeof(struct container_header) + sizeof(struct entry_header)];
    size_t window_start, window_end;
    struct target targets[MOST_TARGETS];
    size_t target_count;
    bool may_have_kernels;
};

static bool read_at(struct fatbin *fatbin, size_t offset, void *record, size_t size)
{
    if (offset > fatbin->section.size || size > fatbin->section.size - offset)
        return false;
    if (fatbin->descriptor < 0) {
        memcpy(record, fatbin->section.data + offset, size);
        return true;
    }
    if (offset < fatbin->window_start || offset + size > fatbin->window_end) {
        ssize_t got = pread(fatbin->descriptor, fatbin->window, sizeof fatbin->window,
                            fatbin->file_offset + (off_t)offset);
        if (got < (ssize_t)size)
            return false;
        fatbin->window_start = offset;
        fatbin->window_end = offset + (size_t)got;
    }
    memcpy(record, fatbin->window + (offset - fatbin->window_start), size);
    return true;
}

static void add_target(struct fatbin *fatbin, const struct entry_header *entry)
{
    if (entry->kind != ENTRY_PTX && entry->kind != ENTRY_CUBIN && entry->kind != ENTRY_LTO)
        return;
    const char *suffix = entry->flags & FLAG_FAMILY_SPECIFIC ? "f" : "";
    if (entry->flags & FLAG_ARCHITECTURE_SPECIFIC)
        suffix = "a";
    unsigned isa = (unsigned)entry->major << 16 | entry->minor;
    for (size_t i = 0; i < fatbin->target_count; i++) {
        struct target *target = &fatbin->targets[i];
        if (target->kind == entry->kind && target->number == entry->target &&
            *target->suffix == *suffix) {
            target->oldest_isa = isa < target->oldest_isa ? isa : target->oldest_isa;
            return;
        }
    }
    if (fatbin->target_count < MOST_TARGETS)
        fatbin->targets[fatbin->target_count++] =
            (struct target){entry->kind, entry->target, isa, suffix};
}

/* True for a cubin with no executable section, which is what nvcc makes of a source file that has
 * only host code. A compressed cubin has no ELF magic, and is not known to be empty. */
static bool is_empty_cubin(struct fatbin *fatbin, size_t at, size_t size)
{
    Elf64_Ehdr header;
    Elf64_Shdr section;
    if (size > LARGEST_EMPTY_CUBIN || !read_at(fatbin, at, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        !header.e_shnum || header.e_shoff > size ||
        header.e_shnum * sizeof section > size - header.e_shoff)
        return false;
    for (size_t i = 0; i < header.e_shnum; i++)
        if (!read_at(fatbin, at + header.e_shoff + i * sizeof section, &section, sizeof section) ||
            (section.sh_flags & SHF_EXECINSTR))
            return false;
    return true;
}

/* A container's entries are all of one source file, so its PTX has kernels only if its cubins do.
 */
static void walk_entries(struct fatbin *fatbin, size_t at, size_t end)
{
    struct entry_header entry;
    bool has_cubin = false, has_other = false;
    while (at < end && read_at(fatbin, at, &entry, sizeof entry) &&
           entry.header_size >= sizeof entry && entry.header_size <= end - at &&
           entry.payload_size <= end - at - entry.header_size) {
        add_target(fatbin, &entry);
        has_cubin |= entry.kind == ENTRY_CUBIN;
        has_other |= entry.kind != ENTRY_CUBIN;
        if (entry.kind == ENTRY_CUBIN && !fatbin->may_have_kernels)
            fatbin->may_have_kernels =
                !is_empty_cubin(fatbin, at + entry.header_size, entry.payload_size);
        at += entry.header_size + entry.payload_size;
    }
    fatbin->may_have_kernels |= has_other && !has_cubin;
}

/* Native code first, then PTX, then LTO. */
static int compare_targets(const void *left_item, const void *right_item)
{
    const struct target *left = left_item, *right = right_item;
    if (left->kind != right->kind)
        return left->kind == ENTRY_CUBIN || right->kind == ENTRY_LTO ? -1 : 1;
    if (left->number != right->number)
        return left->number < right->number ? -1 : 1;
    return strcmp(left->suffix, right->suffix);
}

static void walk_containers(struct fatbin *fatbin)
{
    struct container_header container;
    for (size_t at = 0, padding = 0;
         padding < MOST_PADDING && read_at(fatbin, at, &container, sizeof container);) {
        size_t left = fatbin->section.size - at;
        if (container.magic != FATBIN_MAGIC || container.header_size < sizeof container ||
            container.header_size > left || container.entries_size > left - container.header_size) {
            at += 8;
            padding += 8;
            continue;
        }
        at += container.header_size;
        walk_entries(fatbin, at, at + container.entries_size);
        at += container.entries_size;
        padding = 0;
    }
}

struct fatbin *new_fatbin(struct bytes section, const char *path, off_t file_offset)
{
    return NEW(struct fatbin, path, section, .file_offset = file_offset);
}

void fatbin_read(struct fatbin *fatbin)
{
    struct stat status;
    fatbin->descriptor = fatbin->path ? open_regular(fatbin->path, &status) : -1;
    walk_containers(fatbin);
    if (fatbin->descriptor >= 0)
        close(fatbin->descriptor);
}

const struct device_code *fatbin_device_code(const struct fatbin *fatbin)
{
    LIST(const struct target) targets = {0};
    for (size_t i = 0; i < fatbin->target_count; i++)
        PUSH(targets, &fatbin->targets[i]);
    SORT(targets, compare_targets);
    const char *const prefixes[] = {
        [ENTRY_CUBIN] = "sm", [ENTRY_PTX] = "compute", [ENTRY_LTO] = "lto"};
    struct device_code code = {.has_no_kernels = targets.count && !fatbin->may_have_kernels};
    EACH (target, targets) {
        const char *name = PUSH(code.targets, format("%s_%u%s", prefixes[target->kind],
                                                     target->number, target->suffix));
        if (target->kind == ENTRY_PTX)
            PUSH(code.ptx,
                 format("%s %u.%u", name, target->oldest_isa >> 16, target->oldest_isa & 0xFFFF));
    }
    return arena_copy(&code, sizeof code);
}
