/* Allocates memory that is never freed: it lasts until the command ends. */
#pragma once

#include <stddef.h>

/* The memory is zeroed. Ends the command if there is none left. */
void *arena_allocate(size_t size) __attribute__((returns_nonnull));
void *arena_copy(const void *data, size_t size) __attribute__((returns_nonnull));
/* Frees all that was allocated; for fuzzers, which parse many inputs in one process. */
void arena_reset(void);

/* Allocates a struct, with the fields that the other arguments initialise and 0 in the rest. */
#define NEW(type, ...) ((type *)arena_copy(&(type){__VA_ARGS__}, sizeof(type)))
