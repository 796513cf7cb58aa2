/* A file's GPU code. Listing it takes thousands of small reads, so that can begin early. */
#ifndef SYSTEM_ELF_DEVICE_CODE_H
#define SYSTEM_ELF_DEVICE_CODE_H

#include "system/elf/fatbin.h"

typedef LIST(struct elf_file) elf_file_list;

/* Reads them in another thread, if one can be had. */
void elf_prefetch_device_code(struct root *root, elf_file_list files);
/* Also ends every such thread. */
const struct device_code *elf_device_code(struct root *root, struct elf_file *file) NONNULL_RESULT;

#endif
