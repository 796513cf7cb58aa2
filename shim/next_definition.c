#include "next_definition.h"

#include "syscalls.h"
#include "text.h"

#define VERSION_HIDDEN 0x8000

/* The loader's r_debug, under glibc's name and under musl's. Each C library has only its own. */
#pragma weak _r_debug
extern struct r_debug *_dl_debug_addr __attribute__((weak, visibility("default")));

struct symbol_tables {
    const Elf64_Sym *symbols;
    const char *strings;
    const uint32_t *gnu_hash, *sysv_hash;
    const Elf64_Half *versions;
};

static struct symbol_tables tables_of(const struct link_map *object)
{
    struct symbol_tables tables = {0};
    for (const Elf64_Dyn *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader relocates these entries, except in a read-only dynamic section. */
        Elf64_Addr value = entry->d_un.d_ptr;
        const void *address = (void *)(value < object->l_addr ? value + object->l_addr : value);
        if (entry->d_tag == DT_SYMTAB)
            tables.symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            tables.strings = address;
        else if (entry->d_tag == DT_GNU_HASH)
            tables.gnu_hash = address;
        else if (entry->d_tag == DT_HASH)
            tables.sysv_hash = address;
        else if (entry->d_tag == DT_VERSYM)
            tables.versions = address;
    }
    return tables;
}

static bool is_wanted(const struct symbol_tables *tables, uint32_t index, const char *name,
                      bool superseded)
{
    const Elf64_Sym *symbol = &tables->symbols[index];
    if (symbol->st_shndx == SHN_UNDEF || !text_equal(tables->strings + symbol->st_name, name))
        return false;
    Elf64_Half version = tables->versions ? tables->versions[index] : VER_NDX_GLOBAL;
    return version <= VER_NDX_GLOBAL || superseded == ((version & VERSION_HIDDEN) != 0);
}

/* The symbol's index in the object's table, or 0. Uses DT_GNU_HASH, or else a linear search. */
static uint32_t index_of(const struct symbol_tables *tables, const char *name, bool superseded)
{
    if (!tables->gnu_hash) {
        for (uint32_t index = 1; tables->sysv_hash && index < tables->sysv_hash[1]; index++)
            if (is_wanted(tables, index, name, superseded))
                return index;
        return 0;
    }
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    uint32_t bucket_count = tables->gnu_hash[0], first_hashed = tables->gnu_hash[1];
    const uint32_t *buckets = tables->gnu_hash + 4 + 2 * (size_t)tables->gnu_hash[2];
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        uint32_t chain = buckets[bucket_count + index - first_hashed];
        if ((chain | 1) == (hash | 1) && is_wanted(tables, index, name, superseded))
            return index;
        if (chain & 1)
            break;
    }
    return 0;
}

static void *definition_in(const struct link_map *object, const char *name, bool superseded)
{
    struct symbol_tables tables = tables_of(object);
    uint32_t index = tables.symbols && tables.strings ? index_of(&tables, name, superseded) : 0;
    if (!index)
        return NULL;
    void *address = (void *)(object->l_addr + tables.symbols[index].st_value);
    bool is_resolver = ELF64_ST_TYPE(tables.symbols[index].st_info) == STT_GNU_IFUNC;
    return is_resolver ? ((void *(*)(void))address)() : address;
}

/* Finds _r_debug with no help from relocation: in the loader's own symbol table. Not inlined,
 * because its frame is too large for a signal's stack. */
static __attribute__((noinline)) const struct r_debug *unrelocated_debug_record(void)
{
    Elf64_auxv_t entries[64] = {0};
    read_small_file("/proc/self/auxv", (char *)entries, sizeof entries - sizeof *entries);
    struct link_map loader = {0};
    uint64_t own_headers = 0;
    for (const Elf64_auxv_t *entry = entries; entry->a_type; entry++) {
        if (entry->a_type == AT_BASE)
            loader.l_addr = entry->a_un.a_val;
        else if (entry->a_type == AT_PHDR)
            own_headers = entry->a_un.a_val;
    }
    if (!loader.l_addr && own_headers) /* the loader was run by name */
        loader.l_addr = own_headers - sizeof(Elf64_Ehdr);
    const Elf64_Ehdr *header = (const void *)loader.l_addr;
    for (size_t i = 0; header && i < header->e_phnum; i++) {
        const Elf64_Phdr *segment = (const Elf64_Phdr *)(loader.l_addr + header->e_phoff) + i;
        if (segment->p_type == PT_DYNAMIC)
            loader.l_ld = (Elf64_Dyn *)(loader.l_addr + segment->p_vaddr);
    }
    return definition_in(&loader, "_r_debug", false);
}

const struct link_map *first_object(void)
{
    const struct r_debug *record = NULL;
    if (!is_relocated())
        record = unrelocated_debug_record();
    else if (&_r_debug)
        record = &_r_debug;
    else if (&_dl_debug_addr)
        record = _dl_debug_addr;
    return record ? record->r_map : NULL;
}

bool runs_on_glibc(void)
{
    return &_r_debug != NULL;
}

const struct link_map *object_behind_shim(void)
{
    const struct link_map *object = first_object();
    while (object && object->l_ld != own_dynamic)
        object = object->l_next;
    return object ? object->l_next : NULL;
}

static const struct link_map *first_definer(const struct link_map *object, const char *name,
                                            bool superseded, void **address)
{
    for (; object; object = object->l_next)
        if (object->l_ld != own_dynamic && (*address = definition_in(object, name, superseded)))
            return object;
    return NULL;
}

static const struct link_map *next_definer(const char *name, bool superseded, void **address)
{
    /* The walk ends at libc or libdl, among the start-up objects, which are never unloaded. */
    const struct link_map *object = first_definer(object_behind_shim(), name, superseded, address);
    /* If libc was preloaded ahead of the shim, nothing follows it; start again from the top. */
    return object ? object : first_definer(first_object(), name, superseded, address);
}

void *find_behind_shim(const char *name)
{
    void *address = NULL;
    first_definer(object_behind_shim(), name, false, &address);
    return address;
}

void *find_next(const char *name, bool superseded)
{
    void *address = NULL;
    next_definer(name, superseded, &address);
    return address;
}

static bool is_glibcs(const struct link_map *object)
{
    static const char own_names[][8] = {"libc.", "libc-", "libdl.", "libdl-"};
    for (size_t i = 0; object && i < sizeof own_names / sizeof *own_names; i++)
        if (trace_after_prefix(file_name_of(object->l_name), own_names[i]))
            return true;
    return false;
}

bool next_is_foreign(const char *name)
{
    void *address;
    return !is_glibcs(next_definer(name, false, &address));
}

void *find_in_glibc(const char *name)
{
    void *address = NULL;
    const struct link_map *object = first_definer(first_object(), name, false, &address);
    while (object && !is_glibcs(object))
        object = first_definer(object->l_next, name, false, &address);
    return object ? address : (void *)missing_function;
}

void *missing_function(void)
{
    return NULL;
}
