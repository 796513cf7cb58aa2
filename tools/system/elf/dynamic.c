/* Reads an ELF file's dynamic section. */
#include "system/elf/file.h"

#include <limits.h>

#define MOST_DYNAMIC_ENTRIES 4096
#define MOST_VERSIONS 4096
#define LONGEST_SEARCH_LIST (256UL << 10)

typedef LIST(GElf_Dyn) entry_list;

static uint64_t value_of(entry_list entries, int64_t tag)
{
    uint64_t value = 0;
    EACH (entry, entries)
        if (entry->d_tag == tag)
            value = entry->d_un.d_val;
    return value;
}

/* A table whose size the dynamic section does not give extends to the end of its segment. */
static struct bytes table_of(const struct elf_file *file, entry_list entries, int64_t tag,
                             int64_t size_tag, size_t alignment)
{
    uint64_t address = value_of(entries, tag);
    struct bytes table = address ? elf_bytes_at(file, address) : (struct bytes){0};
    if (size_tag && value_of(entries, size_tag) < table.size)
        table.size = value_of(entries, size_tag);
    if ((uintptr_t)table.data % alignment == 0)
        return table;
    /* patchelf has been known to misalign tables, and x86-64 loads them all the same. */
    table.size = table.size < (16UL << 20) ? table.size : 16UL << 20;
    table.data = arena_copy(table.data, table.size);
    return table;
}

static bool read_at(struct bytes table, size_t offset, void *record, size_t size)
{
    if (!table.data || offset > table.size || size > table.size - offset)
        return false;
    memcpy(record, table.data + offset, size);
    return true;
}

/* The string at that offset; NULL if it is out of bounds, or has `limit` bytes or more. */
static const char *string_within(const struct elf_file *file, uint64_t offset, size_t limit)
{
    const char *text = elf_string(file, offset);
    return text && strnlen(text, limit) < limit ? text : NULL;
}

static const char *valid_name_at(const struct elf_file *file, uint64_t offset)
{
    return string_within(file, offset, PATH_MAX);
}

static void store_version_at(struct elf_file *file, size_t index, struct symbol_version *version)
{
    index &= VERSION_INDEX;
    if (index >= file->version_count) {
        struct symbol_version **grown = arena_allocate((index * 2 + 8) * sizeof(void *));
        if (file->versions)
            memcpy(grown, file->versions, file->version_count * sizeof(void *));
        file->versions = grown;
        file->version_count = index * 2 + 8;
    }
    file->versions[index] = version;
}

static bool read_version_definitions(struct elf_file *file, struct bytes table)
{
    Elf64_Verdef definition = {.vd_next = 1};
    for (size_t at = 0; table.data && definition.vd_next; at += definition.vd_next) {
        Elf64_Verdaux first;
        if (!read_at(table, at, &definition, sizeof definition) ||
            !read_at(table, at + definition.vd_aux, &first, sizeof first) ||
            !valid_name_at(file, first.vda_name) ||
            file->version_definitions.count >= MOST_VERSIONS)
            return false;
        struct symbol_version *version =
            NEW(struct symbol_version, .name = elf_string(file, first.vda_name));
        PUSH(file->version_definitions, version);
        if (!(definition.vd_flags & VER_FLG_BASE)) /* the base version only names the file */
            store_version_at(file, definition.vd_ndx, version);
    }
    return true;
}

static bool read_version_needs(struct elf_file *file, struct bytes table)
{
    Elf64_Verneed need = {.vn_next = 1};
    for (size_t at = 0; table.data && need.vn_next; at += need.vn_next) {
        if (!read_at(table, at, &need, sizeof need) || !valid_name_at(file, need.vn_file))
            return false;
        Elf64_Vernaux item = {.vna_next = 1};
        for (size_t item_at = at + need.vn_aux; item.vna_next; item_at += item.vna_next) {
            if (!read_at(table, item_at, &item, sizeof item) ||
                !valid_name_at(file, item.vna_name) || file->version_needs.count >= MOST_VERSIONS)
                return false;
            struct symbol_version *version = NEW(
                struct symbol_version, .name = elf_string(file, item.vna_name),
                .provider = elf_string(file, need.vn_file), .weak = item.vna_flags & VER_FLG_WEAK,
                .hidden = item.vna_other & VERSION_HIDDEN);
            PUSH(file->version_needs, version);
            store_version_at(file, item.vna_other, version);
        }
    }
    return true;
}

/* Stores an entry that holds a name. False if the name is invalid. */
static bool read_name(struct elf_file *file, const GElf_Dyn *entry)
{
    uint64_t value = entry->d_un.d_val;
    const char *text = valid_name_at(file, value);
    switch (entry->d_tag) {
    case DT_NEEDED:
        return text && PUSH(file->needed, text);
    case DT_FILTER:
        return text && PUSH(file->filtees, text);
    case DT_AUXILIARY:
        return text && PUSH(file->optional_filtees, text);
    case DT_SONAME:
        return (file->soname = text);
    case DT_RPATH:
        return (file->rpath = string_within(file, value, LONGEST_SEARCH_LIST));
    case DT_RUNPATH:
        return (file->runpath = string_within(file, value, LONGEST_SEARCH_LIST));
    default:
        return true;
    }
}

bool read_dynamic_section(struct elf_file *file, const GElf_Phdr *segment)
{
    struct bytes section = elf_bytes_at(file, segment->p_vaddr);
    size_t count =
        (section.size < segment->p_filesz ? section.size : segment->p_filesz) / sizeof(Elf64_Dyn);
    if (!count || count > MOST_DYNAMIC_ENTRIES)
        return false;
    Elf_Data *data = elf_getdata_rawchunk(file->handle, section.data - file->image.data,
                                          count * sizeof(Elf64_Dyn), ELF_T_DYN);
    entry_list entries = {0};
    GElf_Dyn entry;
    while (gelf_getdyn(data, (int)entries.count, &entry) && entry.d_tag != DT_NULL)
        PUSH(entries, arena_copy(&entry, sizeof entry));

    file->strings = table_of(file, entries, DT_STRTAB, DT_STRSZ, 1);
    /* End the table at its last NUL, so that every string in it is terminated. */
    while (file->strings.size && file->strings.data[file->strings.size - 1])
        file->strings.size--;
    file->symbols = table_of(file, entries, DT_SYMTAB, 0, 8);
    file->symbol_versions = table_of(file, entries, DT_VERSYM, 0, 2);
    file->gnu_hash = table_of(file, entries, DT_GNU_HASH, 0, 8);
    file->sysv_hash = table_of(file, entries, DT_HASH, 0, 4);
    file->plt_relocations = table_of(file, entries, DT_JMPREL, DT_PLTRELSZ, 8);
    file->relocations = table_of(file, entries, DT_RELA, DT_RELASZ, 8);
    /* The relative relocations come first, name no symbol, and are most of a big library's. */
    uint64_t relative_count = value_of(entries, DT_RELACOUNT);
    if (relative_count && relative_count <= file->relocations.size / sizeof(Elf64_Rela)) {
        file->relocations.data += relative_count * sizeof(Elf64_Rela);
        file->relocations.size -= relative_count * sizeof(Elf64_Rela);
    }

    if (ANY(named, entries, !read_name(file, named)))
        return false;
    if (file->runpath) /* the loader then ignores DT_RPATH */
        file->rpath = NULL;
    uint64_t flags = value_of(entries, DT_FLAGS), flags_1 = value_of(entries, DT_FLAGS_1);
    file->binds_now = (flags & DF_BIND_NOW) || (flags_1 & DF_1_NOW) ||
                      ANY(flag, entries, flag->d_tag == DT_BIND_NOW);
    file->uses_static_tls = flags & DF_STATIC_TLS;
    file->is_program |= (flags_1 & DF_1_PIE) != 0;
    file->ignores_default_directories = flags_1 & DF_1_NODEFLIB;
    file->is_nodelete = flags_1 & DF_1_NODELETE;
    return file->strings.size &&
           read_version_definitions(file, table_of(file, entries, DT_VERDEF, 0, 1)) &&
           read_version_needs(file, table_of(file, entries, DT_VERNEED, 0, 1));
}
