/* The GPU code inside a file, from its fatbin headers, which are never compressed. */
#ifndef ELF_FATBIN_H
#define ELF_FATBIN_H

#include "elf/file.h"

struct device_code {
    string_list targets; /* "sm_80", "sm_90a", "compute_90", "lto_90", in order */
    string_list ptx;     /* "compute_90 8.4": each PTX target with its oldest ISA version */
};

struct device_code fatbin_list(struct bytes section);
struct device_code elf_device_code(const struct elf_file *file);

#endif
