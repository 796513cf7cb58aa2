/* The GPU code inside a file, from its fatbin headers, which are never compressed. */
#ifndef SYSTEM_ELF_FATBIN_H
#define SYSTEM_ELF_FATBIN_H

#include "system/elf/file.h"

struct device_code {
    string_list targets; /* "sm_80", "sm_90a", "compute_90", "lto_90", in order */
    string_list ptx;     /* "compute_90 8.4": each PTX target with its oldest ISA version */
};

/* With a path, the headers are read from that file, where the section is at `file_offset`. */
struct fatbin *new_fatbin(struct bytes section, const char *path, off_t file_offset) NONNULL_RESULT;
/* Allocates nothing, so another thread may do it. */
void fatbin_read(struct fatbin *fatbin);
struct device_code fatbin_device_code(const struct fatbin *fatbin);

#endif
