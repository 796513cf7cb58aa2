/* Lists the GPU architectures that an ELF file has code for. That takes thousands of small reads,
 * so threads can do it in the background. */
#pragma once

#include "system/elf/fatbin.h"

typedef LIST(struct elf_file) elf_file_list;

/* Starts reading the files, in other threads if they are large and processors are free. */
void elf_prefetch_device_code(struct root *root, elf_file_list files);
/* First finishes all background reading, and joins its threads. */
const struct device_code *elf_device_code(struct root *root, struct elf_file *file) NONNULL_RESULT;
