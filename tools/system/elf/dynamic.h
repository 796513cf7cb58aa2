/* Reads an ELF file's dynamic section. Only elf/file.c uses this. */
#pragma once

#include "system/elf/file.h"

/* Fills in the file's names, tables and symbol versions. False if they are damaged or too large. */
bool read_dynamic_section(struct elf_file *file, const GElf_Phdr *segment);
