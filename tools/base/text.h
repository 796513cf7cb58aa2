/* Strings in the arena. Predicates take NULL, which means "unknown" and matches nothing. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/arena.h"

#include <stdarg.h>
#include <string.h>

#define NONNULL_RESULT __attribute__((returns_nonnull))

char *copy_text(const char *text, size_t length) NONNULL_RESULT;
/* A NULL for %s prints as "(null)", so that a damaged bundle cannot crash a message. */
char *format(const char *format, ...) __attribute__((format(printf, 1, 2))) NONNULL_RESULT;
char *vformat_text(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0))) NONNULL_RESULT;

static inline const char *or_else(const char *text, const char *fallback)
{
    return text ? text : fallback;
}

/* `before`, the text and `behind`; nothing at all if the text is unknown. */
const char *if_known(const char *before, const char *text, const char *behind) NONNULL_RESULT;

/* Two NULLs are equal. */
bool equal(const char *left, const char *right);
bool starts_with(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);
bool contains(const char *text, const char *part);
/* `patterns` are shell patterns, separated by spaces. */
bool matches_any(const char *text, const char *patterns);
/* What follows the first `marker`, or NULL. */
const char *after(const char *text, const char *marker);
/* The text up to the first of `stops`. */
const char *until(const char *text, const char *stops);
/* The leading digits as a number, at most a billion; 0 if there are none. */
int leading_number(const char *text);

/* Keeps empty parts; NULL gives no parts. */
string_list split(const char *text, const char *separators);
char *join(string_list parts, const char *separator) NONNULL_RESULT;
/* "a, b and c". */
char *join_prose(string_list parts) NONNULL_RESULT;
char *replace_all(const char *text, const char *old_part, const char *new_part) NONNULL_RESULT;
bool has_string(string_list list, const char *text);
/* Ignores NULL. True if the text is new. */
bool add_unique(string_list *list, const char *text);
int compare_strings(const void *left, const void *right);

/* Field by field as integers, so that 535.104 is newer than 535.86. */
int compare_versions(const char *left, const char *right);
/* "12.4" of "12.4.5.8" for two fields. */
const char *version_fields(const char *version, int count);
size_t edit_distance(const char *left, const char *right);

/* Cut to what a report can quote. */
const char *shortened_line(const char *text) NONNULL_RESULT;
/* Spells out controls, direction overrides and bytes that are not UTF-8, as \xNN. */
const char *printable(const char *text) NONNULL_RESULT;
/* Always quoted, and printable: one word to sh whatever the text holds. */
const char *shell_quote(const char *text) NONNULL_RESULT;
/* The same, but a plain word stays bare. */
const char *shell_word(const char *text) NONNULL_RESULT;

struct bytes {
    const char *data; /* NULL on failure, with errno set */
    size_t size;
};

/* What follows the first `marker` in the bytes. Its data is NULL if there is no marker. */
struct bytes bytes_after(struct bytes bytes, const char *marker);
/* A copy of the first bytes, `most` at most, as a string. */
char *copy_start(struct bytes bytes, size_t most) NONNULL_RESULT;

struct builder {
    char *data;
    size_t length, capacity;
};

void append_bytes(struct builder *builder, const char *bytes, size_t length);
void append(struct builder *builder, const char *text);
char *built(const struct builder *builder) NONNULL_RESULT;

#endif
