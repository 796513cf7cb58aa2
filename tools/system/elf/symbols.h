/* Dynamic symbols, looked up through the file's own hash table by glibc's rules. */
#ifndef SYSTEM_ELF_SYMBOLS_H
#define SYSTEM_ELF_SYMBOLS_H

#include "system/elf/file.h"

struct import {
    const char *name;
    const struct symbol_version *version; /* NULL for any */
    uint32_t hash;
    bool lazy; /* only calls through the PLT refer to it */
    bool weak;
    bool is_copied; /* a program's copy relocation: its own definition does not count */
};

struct import_list {
    struct import *items;
    size_t count;
    bool is_over_limit; /* their names pass the limit of 64 MiB */
};

/* The symbols that relocations need from other objects. The loader looks up no others. */
const struct import_list *elf_imports(struct elf_file *file) NONNULL_RESULT;
bool elf_imports_symbol(const struct elf_file *file, const char *name);

const Elf64_Sym *elf_find_symbol(const struct elf_file *file, const struct import *wanted);
/* `version` may be NULL. */
const Elf64_Sym *elf_find_symbol_named(const struct elf_file *file, const char *name,
                                       const char *version);
/* A file with no versions at all passes, as it does with the loader. */
bool elf_has_version(const struct elf_file *file, const char *version);
string_list elf_exports(const struct elf_file *file);

#endif
