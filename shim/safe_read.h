/* Reads memory that may be unreadable, or that another thread may free. Seccomp filters often kill
 * for process_vm_readv and msync, so this uses only calls that every threaded program makes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool is_readable(const void *address);
/* These make one system call for each page. `known_page` is the last page found readable, or 0. */
bool is_on_readable_page(const void *address, uint64_t *known_page);
bool is_readable_text(const char *text, uint64_t *known_page);

/* A descriptor for the process's own memory. Negative where there is no /proc, or the process has
 * made itself undumpable. */
long memory_open(void);
void memory_close(long memory);
/* Returns how many bytes could be copied; with a negative `memory`, none. */
size_t memory_copy(long memory, void *to, const void *from, size_t size);
/* Copies all the bytes, or returns false. With a negative `memory` it copies directly, which is
 * safe only if no other thread unmaps the bytes meanwhile. */
bool memory_read(long memory, void *to, const void *from, size_t size);
