#include "system/elf/symbols.h"

#include "knowledge/releases.h"

#define LOOK_AHEAD 32
#define LONGEST_CHAIN 1024 /* ends a damaged table's endless chain; linkers make tens */
/* Names may overlap, so a small file could otherwise cost hours of hashing. */
#define MOST_IMPORT_NAME_BYTES (64UL << 20)

static const Elf64_Sym *symbol_at(const struct elf_file *file, size_t index)
{
    const Elf64_Sym *symbols = (const Elf64_Sym *)file->symbols.data;
    return index < file->symbols.size / sizeof *symbols ? symbols + index : NULL;
}

static uint32_t word_at(struct bytes table, size_t index)
{
    return index < table.size / sizeof(uint32_t) ? ((const uint32_t *)table.data)[index] : 0;
}

static unsigned version_index_of(const struct elf_file *file, size_t index)
{
    const Elf64_Half *numbers = (const Elf64_Half *)file->symbol_versions.data;
    return index < file->symbol_versions.size / sizeof *numbers ? numbers[index] : VER_NDX_GLOBAL;
}

static const struct symbol_version *version_of(const struct elf_file *file, size_t index)
{
    size_t number = version_index_of(file, index) & VERSION_INDEX;
    return number < file->version_count ? file->versions[number] : NULL;
}

static uint32_t gnu_hash_of(const char *name)
{
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;
    return hash;
}

static bool is_definition(const Elf64_Sym *symbol)
{
    int type = ELF64_ST_TYPE(symbol->st_info), visibility = ELF64_ST_VISIBILITY(symbol->st_other);
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
           (symbol->st_value || symbol->st_shndx == SHN_ABS || type == STT_TLS) &&
           type != STT_SECTION && type != STT_FILE && visibility != STV_HIDDEN &&
           visibility != STV_INTERNAL;
}

struct lookup {
    const struct elf_file *file;
    const struct import *wanted;
    /* For an unversioned import: the definitions with a version that is not hidden. */
    const Elf64_Sym *first_visible;
    size_t visible_count;
};

/* The symbol at that index, if it satisfies the import. This is glibc's check_match. */
static const Elf64_Sym *matching_symbol(struct lookup *lookup, size_t index)
{
    const struct elf_file *file = lookup->file;
    const Elf64_Sym *symbol = symbol_at(file, index);
    if (!symbol || !is_definition(symbol) ||
        !equal(elf_string(file, symbol->st_name), lookup->wanted->name))
        return NULL;
    if (!file->symbol_versions.data)
        return symbol;
    unsigned number = version_index_of(file, index);
    const struct symbol_version *wanted = lookup->wanted->version, *found = version_of(file, index);
    if (wanted && found)
        return equal(wanted->name, found->name) ? symbol : NULL;
    if (wanted)
        return wanted->hidden || (number & VERSION_HIDDEN) ? NULL : symbol;
    /* An unversioned reference takes the oldest version, or else the only visible one. */
    if ((number & VERSION_INDEX) <= 2)
        return symbol;
    if (!(number & VERSION_HIDDEN) && lookup->visible_count++ == 0)
        lookup->first_visible = symbol;
    return NULL;
}

static size_t first_bucket_word(struct bytes table)
{
    return 4 + 2 * (size_t)word_at(table, 2);
}

/* DT_GNU_HASH has four words (bucket count, first hashed symbol, Bloom filter size, Bloom shift),
 * the filter in 64-bit words, the buckets, and each symbol's hash, whose low bit ends a chain. */
static const Elf64_Sym *search_gnu_table(struct lookup *lookup)
{
    struct bytes table = lookup->file->gnu_hash;
    uint32_t hash = lookup->wanted->hash, bucket_count = word_at(table, 0);
    uint32_t first_hashed = word_at(table, 1), filter_words = word_at(table, 2);
    size_t buckets = first_bucket_word(table);
    if (!bucket_count || !filter_words || buckets > table.size / sizeof(uint32_t))
        return NULL;
    uint64_t filter = ((const uint64_t *)table.data)[2 + (hash / 64 & (filter_words - 1))];
    uint32_t shifted_hash = hash >> (word_at(table, 3) % 32);
    if (!((filter >> (hash % 64)) & (filter >> (shifted_hash % 64)) & 1))
        return NULL;
    size_t start = word_at(table, buckets + hash % bucket_count);
    for (size_t index = start; start && index >= first_hashed && index < start + LONGEST_CHAIN;
         index++) {
        uint32_t chain = word_at(table, buckets + bucket_count + index - first_hashed);
        const Elf64_Sym *symbol = (chain | 1) == (hash | 1) ? matching_symbol(lookup, index) : NULL;
        if (symbol || (chain & 1) || !chain)
            return symbol;
    }
    return NULL;
}

/* DT_HASH has the bucket count, the symbol count, the buckets, and each symbol's successor. */
static const Elf64_Sym *search_sysv_table(struct lookup *lookup)
{
    struct bytes table = lookup->file->sysv_hash;
    size_t bucket_count = word_at(table, 0), steps = 0;
    size_t index =
        bucket_count ? word_at(table, 2 + elf_hash(lookup->wanted->name) % bucket_count) : 0;
    for (; index && steps++ < LONGEST_CHAIN; index = word_at(table, 2 + bucket_count + index)) {
        const Elf64_Sym *symbol = matching_symbol(lookup, index);
        if (symbol)
            return symbol;
    }
    return NULL;
}

const Elf64_Sym *elf_find_symbol(const struct elf_file *file, const struct import *wanted)
{
    static const Elf64_Sym assumed;
    if (file->assumed_version)
        return driver_exports(file->soname, file->assumed_version, wanted->name) ? &assumed : NULL;
    struct lookup lookup = {.file = file, .wanted = wanted};
    const Elf64_Sym *symbol =
        file->gnu_hash.data ? search_gnu_table(&lookup) : search_sysv_table(&lookup);
    return !symbol && lookup.visible_count == 1 ? lookup.first_visible : symbol;
}

const Elf64_Sym *elf_find_symbol_named(const struct elf_file *file, const char *name,
                                       const char *version)
{
    struct symbol_version wanted = {.name = version};
    struct import import = {name, version ? &wanted : NULL, .hash = gnu_hash_of(name)};
    return elf_find_symbol(file, &import);
}

bool elf_has_version(const struct elf_file *file, const char *version)
{
    return !file->version_definitions.count ||
           ANY(definition, file->version_definitions, equal(definition->name, version));
}

/* The dynamic section has no count of symbols, but the last hash chain ends at the last one. */
static size_t symbol_count(const struct elf_file *file)
{
    struct bytes table = file->gnu_hash;
    if (!table.data)
        return word_at(file->sysv_hash, 1);
    size_t words = table.size / sizeof(uint32_t), buckets = first_bucket_word(table);
    size_t bucket_count = word_at(table, 0), first_hashed = word_at(table, 1), last = 0;
    for (size_t at = buckets; at < buckets + bucket_count && at < words; at++)
        last = word_at(table, at) > last ? word_at(table, at) : last;
    if (last < first_hashed)
        return first_hashed;
    for (size_t at = buckets + bucket_count + last - first_hashed;
         at < words && !(word_at(table, at) & 1); at++)
        last++;
    return last + 1;
}

string_list elf_exports(const struct elf_file *file)
{
    string_list names = {0};
    const Elf64_Sym *symbol;
    for (size_t index = 1, count = symbol_count(file);
         index < count && (symbol = symbol_at(file, index)); index++)
        if (is_definition(symbol) && symbol->st_shndx != SHN_ABS &&
            elf_string(file, symbol->st_name))
            PUSH(names, elf_string(file, symbol->st_name));
    return names;
}

enum use { USE_CALLED = 1, USE_EAGER = 2, USE_COPIED = 4 };

typedef LIST(const Elf64_Sym) symbol_list;

/* The symbols that relocations need from other files, and with `counts_own` those that the file
 * defines itself, in the order that the loader looks them up. Sets the `enum use` bits of each in
 * `bits`, by symbol index; it grows as needed. */
static symbol_list relocated_symbols(const struct elf_file *file, bool counts_own,
                                     struct builder *bits)
{
    const struct bytes tables[] = {file->relocations, file->plt_relocations};
    symbol_list symbols = {0};
    EACH_ROW (table, tables) {
        const Elf64_Rela *relocations = (const Elf64_Rela *)table->data;
        for (size_t i = 0, count = table->size / sizeof(Elf64_Rela); i < count; i++) {
            /* Relocations name symbols in no order, so cache misses are most of the time here. */
            if (i + LOOK_AHEAD < count)
                __builtin_prefetch(
                    symbol_at(file, ELF64_R_SYM(relocations[i + LOOK_AHEAD].r_info)));
            uint64_t info = relocations[i].r_info;
            size_t index = ELF64_R_SYM(info), type = ELF64_R_TYPE(info);
            const Elf64_Sym *symbol = index && type ? symbol_at(file, index) : NULL;
            if (!symbol ||
                (symbol->st_shndx != SHN_UNDEF && type != RELOCATION_COPY && !counts_own) ||
                ELF64_ST_BIND(symbol->st_info) == STB_LOCAL)
                continue;
            while (bits->length <= index)
                append_bytes(bits, (char[1024]){0}, 1024);
            char *uses = bits->data;
            if (!uses[index])
                PUSH(symbols, symbol);
            if (type == RELOCATION_COPY)
                uses[index] |= USE_COPIED;
            else
                uses[index] |= type == RELOCATION_CALL ? USE_CALLED : USE_EAGER;
        }
    }
    return symbols;
}

static struct import_list *list_references(const struct elf_file *file, bool counts_own)
{
    struct builder bits = {0};
    symbol_list symbols = relocated_symbols(file, counts_own, &bits);
    const char *uses = bits.data;
    struct import_list *list =
        NEW(struct import_list, .items = arena_allocate(symbols.count * sizeof(struct import)));
    size_t name_bytes = 0;
    EACH (symbol, symbols) {
        size_t index = (size_t)(symbol - symbol_at(file, 0));
        const char *name = elf_string(file, symbol->st_name);
        if (!name)
            continue;
        list->is_over_limit = (name_bytes += strlen(name)) > MOST_IMPORT_NAME_BYTES;
        if (list->is_over_limit)
            break;
        list->items[list->count++] =
            (struct import){.name = name,
                            .version = version_of(file, index),
                            .hash = gnu_hash_of(name),
                            .lazy = uses[index] == USE_CALLED && !file->binds_now,
                            .weak = ELF64_ST_BIND(symbol->st_info) == STB_WEAK,
                            .is_copied = uses[index] & USE_COPIED};
    }
    return list;
}

const struct import_list *elf_imports(struct elf_file *file)
{
    return file->imports = file->imports ?: list_references(file, false);
}

const struct import_list *elf_references(const struct elf_file *file)
{
    return list_references(file, true);
}

bool elf_imports_symbol(const struct elf_file *file, const char *name)
{
    /* Undefined symbols come before the hashed ones, so this touches a page or two. */
    size_t count = file->gnu_hash.data ? word_at(file->gnu_hash, 1) : symbol_count(file);
    const Elf64_Sym *symbol;
    for (size_t index = 1; index < count && (symbol = symbol_at(file, index)); index++)
        if (symbol->st_shndx == SHN_UNDEF && equal(elf_string(file, symbol->st_name), name))
            return true;
    return false;
}
