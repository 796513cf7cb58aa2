/* Strings and bounded buffers without libc, whose functions a sanitizer may not be ready for. */
#pragma once

#include <cudatrace/trace.h>
#include <stdint.h>

struct buffer {
    char *data; /* always ends in a NUL */
    size_t length, capacity;
    bool overflowed;
    long pid; /* for a buffer of records: the writer's, once it is known */
};

#define BUFFER_OVER(array) ((struct buffer){.data = (array), .capacity = sizeof(array)})

size_t text_length(const char *text);
bool text_equal(const char *left, const char *right);
const char *text_find(const char *text, const char *wanted);
/* As text_find, in bytes that need not end in a NUL. */
bool bytes_have(const char *bytes, size_t length, const char *wanted);
const char *file_name_of(const char *path);
uint64_t parse_number(const char **cursor, unsigned base);

/* The value of `name` in an environment array, or NULL. */
const char *variable_in(char *const *environment, const char *name);
const char *variable_value(const char *assignment, const char *name);

static inline uint64_t hash_number(uint64_t hash, uint64_t number)
{
    hash = (hash ^ number) * 0x9E3779B97F4A7C15ULL;
    return hash ^ hash >> 32;
}

uint64_t hash_text(uint64_t hash, const char *text);

void put_bytes(struct buffer *buffer, const char *bytes, size_t length);
void put_text(struct buffer *buffer, const char *text);
void put_number(struct buffer *buffer, uint64_t number);
void put_json_string(struct buffer *buffer, const char *text);
/* Replaces what a terminal would act on. */
void put_printable(struct buffer *buffer, const char *text);
/* One word for sh, in printable characters. The text must not end in a newline. */
void put_shell_quoted(struct buffer *buffer, const char *text);
