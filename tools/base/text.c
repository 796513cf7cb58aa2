#include "base/text.h"

#include <ctype.h>
#include <cudatrace/trace.h>
#include <fnmatch.h>
#include <stdio.h>

char *copy_text(const char *text, size_t length)
{
    char *copy = arena_allocate(length + 1);
    return length ? memcpy(copy, text, length) : copy;
}

char *vformat_text(const char *format, va_list arguments)
{
    char small[256];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(small, sizeof small, format, arguments);
    size_t size = length > 0 ? (size_t)length + 1 : 1;
    char *text = arena_allocate(size);
    if (size <= sizeof small)
        memcpy(text, small, size - 1);
    else
        vsnprintf(text, size, format, again);
    va_end(again);
    return text;
}

char *format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = vformat_text(format, arguments);
    va_end(arguments);
    return text;
}

const char *if_known(const char *before, const char *text, const char *behind)
{
    return text ? format("%s%s%s", before, text, behind) : "";
}

bool equal(const char *left, const char *right)
{
    return left == right || (left && right && *left == *right && strcmp(left, right) == 0);
}

bool starts_with(const char *text, const char *prefix)
{
    if (!text || !prefix)
        return false;
    for (; *prefix && *text == *prefix; text++)
        prefix++;
    return !*prefix;
}

bool ends_with(const char *text, const char *suffix)
{
    return text && suffix && strlen(text) >= strlen(suffix) &&
           strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

bool contains(const char *text, const char *part)
{
    return text && part && strstr(text, part);
}

static bool is_wildcard(char letter)
{
    return letter == '*' || letter == '?' || letter == '[' || letter == '\\';
}

bool matches_any(const char *text, const char *patterns)
{
    while (text && patterns && *patterns) {
        char pattern[128];
        const char *end = strchrnul(patterns, ' ');
        size_t length = (size_t)(end - patterns), same = 0;
        while (same < length && text[same] == patterns[same] && !is_wildcard(patterns[same]))
            same++;
        /* Most patterns differ from the text before their first wildcard, or have none. */
        if (same == length && !text[same])
            return true;
        if (same < length && length < sizeof pattern && is_wildcard(patterns[same])) {
            memcpy(pattern, patterns, length);
            pattern[length] = '\0';
            if (fnmatch(pattern, text, 0) == 0)
                return true;
        }
        patterns = end + (*end == ' ');
    }
    return false;
}

const char *after(const char *text, const char *marker)
{
    const char *found = text ? strstr(text, marker) : NULL;
    return found ? found + strlen(marker) : NULL;
}

const char *until(const char *text, const char *stops)
{
    return text ? copy_text(text, strcspn(text, stops)) : NULL;
}

const char *last_bytes(const char *text, size_t most)
{
    size_t length = strlen(text);
    return length > most ? text + length - most : text;
}

int leading_number(const char *text)
{
    int number = 0;
    for (; text && isdigit((unsigned char)*text); text++)
        number = number < 100000000 ? number * 10 + (*text - '0') : 1000000000;
    return number;
}

string_list split(const char *text, const char *separators)
{
    string_list parts = {0};
    while (text) {
        size_t length = strcspn(text, separators);
        PUSH(parts, copy_text(text, length));
        text = text[length] ? text + length + 1 : NULL;
    }
    return parts;
}

char *join(string_list parts, const char *separator)
{
    struct builder text = {0};
    for (size_t i = 0; i < parts.count; i++) {
        append(&text, i ? separator : "");
        append(&text, parts.items[i]);
    }
    return built(&text);
}

char *join_prose(string_list parts)
{
    if (parts.count < 2)
        return join(parts, "");
    const char *last = parts.items[--parts.count];
    return format("%s and %s", join(parts, ", "), last);
}

char *replace_all(const char *text, const char *old_part, const char *new_part)
{
    struct builder result = {0};
    for (const char *found; *old_part && (found = strstr(text, old_part));) {
        append_bytes(&result, text, (size_t)(found - text));
        append(&result, new_part);
        text = found + strlen(old_part);
    }
    append(&result, text);
    return built(&result);
}

bool has_string(string_list list, const char *text)
{
    return ANY(item, list, equal(item, text));
}

bool add_unique(string_list *list, const char *text)
{
    if (!text || has_string(*list, text))
        return false;
    PUSH(*list, text);
    return true;
}

int compare_strings(const void *left, const void *right)
{
    return strcmp(left, right);
}

static const char *next_field(const char *version)
{
    version += strspn(version, "0123456789");
    return *version == '.' ? version + 1 : "";
}

int compare_versions(const char *left, const char *right)
{
    left = or_else(left, "");
    right = or_else(right, "");
    for (; *left || *right; left = next_field(left), right = next_field(right))
        if (leading_number(left) != leading_number(right))
            return leading_number(left) < leading_number(right) ? -1 : 1;
    return 0;
}

const char *version_fields(const char *version, int count)
{
    if (!version)
        return NULL;
    size_t length = strspn(version, "0123456789");
    while (--count > 0 && version[length] == '.' && isdigit((unsigned char)version[length + 1]))
        length += 1 + strspn(version + length + 1, "0123456789");
    return copy_text(version, length);
}

size_t edit_distance(const char *left, const char *right)
{
    enum { LONGEST = 512 };
    size_t row[LONGEST + 1], width = strnlen(right, LONGEST), height = strnlen(left, LONGEST);
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 1; i <= height; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            size_t replaced = diagonal + (left[i - 1] != right[j - 1]);
            size_t skipped = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = replaced < skipped ? replaced : skipped;
        }
    }
    return row[width];
}

const char *printable(const char *text)
{
    struct builder result = {0};
    for (text = or_else(text, "unknown"); *text;) {
        size_t length = trace_printable_length(text);
        if (length)
            append_bytes(&result, text, length);
        else
            append(&result, format("\\x%02x", (unsigned char)*text));
        text += length ? length : 1;
    }
    return built(&result);
}

const char *shell_quote(const char *text)
{
    struct builder result = {0};
    append(&result, "'");
    for (text = or_else(text, ""); *text;) {
        size_t length = trace_printable_length(text);
        if (*text == '\'') {
            append(&result, "'\\''");
        } else if (length) {
            append_bytes(&result, text, length);
        } else if (*text == '\n' && !text[strspn(text, "\n")]) {
            /* $(...) would drop a final newline. The third character of the default IFS is one. */
            append(&result, "'\"${IFS#??}\"'");
        } else {
            /* $(...) drops final newlines, so the byte after them goes inside too. */
            append(&result, "'\"$(printf '");
            for (; *text == '\n'; text++)
                append(&result, "\\012");
            append(&result, format("\\%03o')\"'", (unsigned char)*text));
        }
        text += length ? length : 1;
    }
    append(&result, "'");
    return built(&result);
}

const char *shell_word(const char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=./:@,";
    return text && *text && !text[strspn(text, plain)] ? text : shell_quote(text);
}

struct bytes bytes_after(struct bytes bytes, const char *marker)
{
    const char *found = bytes.size ? memmem(bytes.data, bytes.size, marker, strlen(marker)) : NULL;
    if (!found)
        return (struct bytes){0};
    found += strlen(marker);
    return (struct bytes){found, bytes.size - (size_t)(found - bytes.data)};
}

char *copy_start(struct bytes bytes, size_t most)
{
    return copy_text(or_else(bytes.data, ""), bytes.size < most ? bytes.size : most);
}

void append_bytes(struct builder *builder, const char *bytes, size_t length)
{
    if (!builder->data || builder->length + length >= builder->capacity) {
        builder->capacity = (builder->length + length) * 2 + 16;
        char *grown = arena_allocate(builder->capacity);
        builder->data = builder->data ? memcpy(grown, builder->data, builder->length) : grown;
    }
    memcpy(builder->data + builder->length, bytes, length);
    builder->length += length;
    builder->data[builder->length] = '\0';
}

void append(struct builder *builder, const char *text)
{
    if (text)
        append_bytes(builder, text, strlen(text));
}

char *built(const struct builder *builder)
{
    return builder->data ? builder->data : copy_text("", 0);
}

const char *shortened(const char *text, size_t length)
{
    if (strlen(text) <= length)
        return text;
    while (length && (text[length] & 0xC0) == 0x80) /* inside a character */
        length--;
    return format("%.*s...", (int)length, text);
}
