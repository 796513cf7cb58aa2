/* Lists the GPU architectures that an ELF file has code for. That takes thousands of small reads,
 * so threads can do it in the background. */
#pragma once

#include "system/elf/file.h"

#define FATBIN_MAGIC 0xBA55ED50U

enum entry_kind { ENTRY_PTX = 1, ENTRY_CUBIN = 2, ENTRY_LTO = 8 };

/* A section is a row of containers. Each is this header, and then entries. */
struct container_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t entries_size;
};

/* An entry has the code for one architecture. `major` and `minor` are its ISA version. */
struct entry_header {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t payload_size;
    uint32_t compressed_size, options_offset;
    uint16_t minor, major;
    uint32_t target, name_offset, name_length;
    uint64_t flags;
};

struct device_code {
    string_list targets; /* "sm_80", "sm_90a", "compute_90", "lto_90", in order */
    string_list ptx;     /* "compute_90 8.4": each PTX target with its oldest ISA version */
    bool has_no_kernels; /* it has targets, but nothing to launch on any of them */
};

/* fatbin_read reads the section from `path`, at `file_offset`; without a path, from memory. */
struct fatbin *new_fatbin(struct bytes section, const char *path, off_t file_offset) NONNULL_RESULT;
/* Allocates nothing, so it may run in another thread. */
void fatbin_read(struct fatbin *fatbin);
const struct device_code *fatbin_device_code(const struct fatbin *fatbin) NONNULL_RESULT;

typedef LIST(struct elf_file) elf_file_list;

/* Starts reading the files, in other threads if they are large and processors are free. */
void elf_prefetch_device_code(struct root *root, elf_file_list files);
/* First finishes all background reading, and joins its threads. */
const struct device_code *elf_device_code(struct root *root, struct elf_file *file) NONNULL_RESULT;
