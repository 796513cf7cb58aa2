/* String functions. Results are allocated in the arena, and never freed. The predicates accept
 * NULL, which means "unknown" and matches nothing. */
#pragma once

#include "base/errors.h"
#include "base/list.h"

#include <stdarg.h>
#include <string.h>

#define NONNULL_RESULT __attribute__((returns_nonnull))

char *copy_text(const char *text, size_t length) NONNULL_RESULT;
/* sprintf into a new string. A NULL for %s gives "(null)", so a damaged bundle cannot crash it. */
char *format(const char *format, ...) __attribute__((format(printf, 1, 2))) NONNULL_RESULT;
char *vformat_text(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0))) NONNULL_RESULT;

/* The text, or `fallback` if it is NULL. */
static inline const char *or_else(const char *text, const char *fallback)
{
    return text ? text : fallback;
}

/* Joins `before`, `text` and `behind`. Gives "" if `text` is NULL. */
const char *if_known(const char *before, const char *text, const char *behind) NONNULL_RESULT;

/* True if the two strings are the same, or both NULL. */
bool equal(const char *left, const char *right);
bool starts_with(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);
bool contains(const char *text, const char *part);
/* True if the text matches one of `patterns`, which are shell patterns separated by spaces. */
bool matches_any(const char *text, const char *patterns);
/* What follows the first `marker`, or NULL. */
const char *after(const char *text, const char *marker);
/* The text up to the first character that is in `stops`. */
const char *until(const char *text, const char *stops);
/* The end of the text, `most` bytes at most. It is not a copy. */
const char *last_bytes(const char *text, size_t most) NONNULL_RESULT;
/* The leading digits as a number, at most a billion; 0 if there are none. */
int leading_number(const char *text);

/* Splits at each character that is in `separators`. Keeps empty parts; NULL gives no parts. */
string_list split(const char *text, const char *separators);
char *join(string_list parts, const char *separator) NONNULL_RESULT;
/* "a, b and c". */
char *join_prose(string_list parts) NONNULL_RESULT;
char *replace_all(const char *text, const char *old_part, const char *new_part) NONNULL_RESULT;
bool has_string(string_list list, const char *text);
/* Appends the text unless it is NULL or already in the list. Returns true if it did. */
bool add_unique(string_list *list, const char *text);
int compare_strings(const void *left, const void *right);

/* Compares field by field as integers, so that 535.104 is newer than 535.86. */
int compare_versions(const char *left, const char *right);
/* "12.4" of "12.4.5.8" for two fields. */
const char *version_fields(const char *version, int count);
size_t edit_distance(const char *left, const char *right);

/* The text, cut to `length` bytes or to the length that a report quotes; "..." marks a cut. */
const char *shortened(const char *text, size_t length) NONNULL_RESULT;
#define shortened_line(text) shortened(text, 400)
/* Spells out controls, direction overrides and bytes that are not UTF-8, as \xNN. */
const char *printable(const char *text) NONNULL_RESULT;
/* Quotes any text as one word for sh, in printable characters only. */
const char *shell_quote(const char *text) NONNULL_RESULT;
/* As shell_quote(), but leaves a word that needs no quotes bare. */
const char *shell_word(const char *text) NONNULL_RESULT;

struct bytes {
    const char *data; /* NULL on failure, with errno set */
    size_t size;
};

/* What follows the first `marker` in the bytes. Its data is NULL if there is no marker. */
struct bytes bytes_after(struct bytes bytes, const char *marker);
/* A copy of the first bytes, `most` at most, as a string. */
char *copy_start(struct bytes bytes, size_t most) NONNULL_RESULT;

/* A string that grows. A zeroed one is empty. */
struct builder {
    char *data;
    size_t length, capacity;
};

void append_bytes(struct builder *builder, const char *bytes, size_t length);
void append(struct builder *builder, const char *text);
/* The builder's text so far. It is not a copy. */
char *built(const struct builder *builder) NONNULL_RESULT;
