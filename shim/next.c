#include "next.h"

#include "text.h"

#include <link.h>

#define VERSION_HIDDEN 0x8000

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

void *find_next(const char *name, bool superseded)
{
    /* The walk ends at libc or libdl, among the start-up objects, which are never unloaded. */
    const struct link_map *object = _r_debug.r_map;
    while (object && object->l_ld != _DYNAMIC)
        object = object->l_next;
    /* If libc was preloaded ahead of the shim, nothing follows it; start again from the top. */
    const struct link_map *starts[] = {object ? object->l_next : NULL, _r_debug.r_map};
    for (size_t i = 0; i < 2; i++) {
        for (object = starts[i]; object; object = object->l_next) {
            struct symbol_tables tables = tables_of(object);
            if (object->l_ld == _DYNAMIC || !tables.symbols || !tables.strings)
                continue;
            uint32_t index = index_of(&tables, name, superseded);
            if (!index)
                continue;
            void *address = (void *)(object->l_addr + tables.symbols[index].st_value);
            bool is_resolver = ELF64_ST_TYPE(tables.symbols[index].st_info) == STT_GNU_IFUNC;
            return is_resolver ? ((void *(*)(void))address)() : address;
        }
    }
    return NULL;
}
