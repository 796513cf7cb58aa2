#include "elf/fatbin.h"

#include <unistd.h>

#define CONTAINER_MAGIC 0xBA55ED50U
#define FLAG_ARCHITECTURE_SPECIFIC 0x100000U
#define FLAG_FAMILY_SPECIFIC 0x200000U
#define MOST_TARGETS 256
#define MOST_PADDING 4096

enum entry_kind { ENTRY_PTX = 1, ENTRY_CUBIN = 2, ENTRY_LTO = 8 };

struct container_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t entries_size;
};

struct entry_header {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t payload_size;
    uint32_t compressed_size, options_offset;
    uint16_t minor, major;
    uint32_t target, name_offset, name_length;
    uint64_t flags;
};

struct target {
    unsigned kind, number, oldest_isa;
    const char *suffix;
};

/* Headers lie far apart, and reading one costs a fraction of faulting its pages in. */
struct source {
    struct bytes section;
    int descriptor; /* -1 to read the memory */
    off_t file_offset;
    LIST(struct target) targets;
};

static bool read_at(const struct source *source, size_t offset, void *record, size_t size)
{
    if (offset > source->section.size || size > source->section.size - offset)
        return false;
    if (source->descriptor >= 0)
        return pread(source->descriptor, record, size, source->file_offset + (off_t)offset) ==
               (ssize_t)size;
    memcpy(record, source->section.data + offset, size);
    return true;
}

static void note_entry(struct source *source, const struct entry_header *entry)
{
    if (entry->kind != ENTRY_PTX && entry->kind != ENTRY_CUBIN && entry->kind != ENTRY_LTO)
        return;
    const char *suffix = entry->flags & FLAG_ARCHITECTURE_SPECIFIC ? "a"
                         : entry->flags & FLAG_FAMILY_SPECIFIC     ? "f"
                                                                   : "";
    unsigned isa = (unsigned)entry->major << 16 | entry->minor;
    EACH (target, source->targets) {
        if (target->kind == entry->kind && target->number == entry->target &&
            *target->suffix == *suffix) {
            target->oldest_isa = isa < target->oldest_isa ? isa : target->oldest_isa;
            return;
        }
    }
    if (source->targets.count < MOST_TARGETS)
        PUSH(source->targets, NEW(struct target, entry->kind, entry->target, isa, suffix));
}

static void walk_entries(struct source *source, size_t at, size_t end)
{
    struct entry_header entry;
    while (read_at(source, at, &entry, sizeof entry) && entry.header_size >= sizeof entry &&
           entry.header_size <= end - at && entry.payload_size <= end - at - entry.header_size) {
        note_entry(source, &entry);
        at += entry.header_size + entry.payload_size;
        if (at == end)
            return;
    }
}

static int compare_targets(const void *left_item, const void *right_item)
{
    const struct target *left = left_item, *right = right_item;
    if (left->kind != right->kind)
        return left->kind == ENTRY_CUBIN || right->kind == ENTRY_LTO ? -1 : 1;
    if (left->number != right->number)
        return left->number < right->number ? -1 : 1;
    return strcmp(left->suffix, right->suffix);
}

static struct device_code walk_containers(struct source *source)
{
    struct container_header container;
    for (size_t at = 0, padding = 0;
         padding < MOST_PADDING && read_at(source, at, &container, sizeof container);) {
        size_t left = source->section.size - at;
        if (container.magic != CONTAINER_MAGIC || container.header_size < sizeof container ||
            container.header_size > left || container.entries_size > left - container.header_size) {
            at += 8, padding += 8;
            continue;
        }
        at += container.header_size;
        walk_entries(source, at, at + container.entries_size);
        at += container.entries_size;
        padding = 0;
    }

    struct device_code code = {0};
    SORT(source->targets, compare_targets);
    EACH (target, source->targets) {
        const char *prefix = target->kind == ENTRY_CUBIN ? "sm"
                             : target->kind == ENTRY_PTX ? "compute"
                                                         : "lto";
        const char *name =
            PUSH(code.targets, format("%s_%u%s", prefix, target->number, target->suffix));
        if (target->kind == ENTRY_PTX)
            PUSH(code.ptx,
                 format("%s %u.%u", name, target->oldest_isa >> 16, target->oldest_isa & 0xFFFF));
    }
    return code;
}

struct device_code fatbin_list(struct bytes section)
{
    return walk_containers(&(struct source){.section = section, .descriptor = -1});
}

struct device_code elf_device_code(const struct elf_file *file)
{
    struct bytes section = elf_section(file, ".nv_fatbin");
    if (!section.size)
        section = elf_section(file, "__nv_relfatbin");
    struct stat status;
    int descriptor = section.size && file->path ? open_regular(file->path, &status) : -1;
    if (descriptor < 0)
        return fatbin_list(section);
    struct device_code code =
        walk_containers(&(struct source){.section = section,
                                         .descriptor = descriptor,
                                         .file_offset = section.data - file->image.data});
    close(descriptor);
    return code;
}
