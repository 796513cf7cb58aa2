#ifndef SYSTEM_ELF_DYNAMIC_H
#define SYSTEM_ELF_DYNAMIC_H

#include "system/elf/file.h"

/* Fills in the names, tables and symbol versions. False if they cannot be trusted. */
bool read_dynamic_section(struct elf_file *file, const GElf_Phdr *segment);

#endif
