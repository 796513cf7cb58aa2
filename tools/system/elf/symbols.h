/* Looks up an ELF file's dynamic symbols, through its own hash table and by glibc's rules. */
#pragma once

#include "system/elf/file.h"

struct import {
    const char *name;
    const struct symbol_version *version; /* NULL for any */
    uint32_t hash;                        /* of the name, for DT_GNU_HASH */
    bool lazy;                            /* only calls through the PLT refer to it */
    bool weak;
    bool is_copied; /* a program's copy relocation: its own definition does not count */
};

struct import_list {
    struct import *items;
    size_t count;
    bool is_over_limit; /* the list is incomplete, since the names total over 64 MiB */
};

/* The symbols that relocations need from other objects. The loader looks up no others. */
const struct import_list *elf_imports(struct elf_file *file) NONNULL_RESULT;
/* The same, and also the file's own symbols that the loader looks up for it. */
const struct import_list *elf_references(const struct elf_file *file) NONNULL_RESULT;
bool elf_imports_symbol(const struct elf_file *file, const char *name);

/* The file's definition that the import would bind to, or NULL. */
const Elf64_Sym *elf_find_symbol(const struct elf_file *file, const struct import *wanted);
/* `version` may be NULL. */
const Elf64_Sym *elf_find_symbol_named(const struct elf_file *file, const char *name,
                                       const char *version);
/* Also true if the file defines no versions at all, which the loader accepts. */
bool elf_has_version(const struct elf_file *file, const char *version);
string_list elf_exports(const struct elf_file *file);
