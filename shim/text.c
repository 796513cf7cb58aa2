#include "text.h"

/* Compilers emit calls to these two; hidden copies keep those calls inside the shim. */
__attribute__((visibility("hidden"), used)) void *memset(void *memory, int byte, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((volatile char *)memory)[i] = (char)byte;
    return memory;
}

__attribute__((visibility("hidden"), used)) void *memcpy(void *to, const void *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((volatile char *)to)[i] = ((const char *)from)[i];
    return to;
}

size_t text_length(const char *text)
{
    return (size_t)(trace_next_name(text) - 1 - text);
}

bool text_equal(const char *left, const char *right)
{
    const char *rest = trace_after_prefix(left, right);
    return rest && !*rest;
}

const char *text_find(const char *text, const char *wanted)
{
    for (; *text; text++)
        if (trace_after_prefix(text, wanted))
            return text;
    return NULL;
}

bool bytes_have(const char *bytes, size_t length, const char *wanted)
{
    for (size_t start = 0; start < length; start++) {
        size_t same = 0;
        while (wanted[same] && start + same < length && bytes[start + same] == wanted[same])
            same++;
        if (!wanted[same])
            return true;
    }
    return false;
}

const char *file_name_of(const char *path)
{
    const char *name = path;
    for (; *path; path++)
        if (*path == '/')
            name = path + 1;
    return name;
}

uint64_t parse_number(const char **cursor, unsigned base)
{
    for (uint64_t number = 0;; ++*cursor) {
        char digit = **cursor;
        if (digit >= '0' && digit <= '9')
            number = number * base + (uint64_t)(digit - '0');
        else if (base == 16 && digit >= 'a' && digit <= 'f')
            number = number * base + (uint64_t)(digit - 'a' + 10);
        else
            return number;
    }
}

const char *variable_value(const char *assignment, const char *name)
{
    const char *rest = trace_after_prefix(assignment, name);
    return rest && *rest == '=' ? rest + 1 : NULL;
}

const char *variable_in(char *const *environment, const char *name)
{
    for (; environment && *environment; environment++) {
        const char *value = variable_value(*environment, name);
        if (value)
            return value;
    }
    return NULL;
}

uint64_t hash_text(uint64_t hash, const char *text)
{
    if (!text)
        return hash_number(hash, 0);
    /* Eight bytes a step, because this is on dlsym's path; but never a byte past the end. */
    uint64_t word;
    hash = hash_number(hash, 1);
    for (; text[0] && text[1] && text[2] && text[3] && text[4] && text[5] && text[6] && text[7];
         text += sizeof word) {
        __builtin_memcpy(&word, text, sizeof word);
        hash = hash_number(hash, word);
    }
    for (word = 0; *text; text++)
        word = word << 8 | (unsigned char)*text;
    return hash_number(hash, word);
}

void put_bytes(struct buffer *buffer, const char *bytes, size_t length)
{
    if (buffer->overflowed || buffer->length + length >= buffer->capacity) {
        buffer->overflowed = true;
        return;
    }
    char *end = buffer->data + buffer->length;
    for (size_t i = 0; i < length; i++)
        end[i] = bytes[i];
    end[length] = '\0';
    buffer->length += length;
}

void put_text(struct buffer *buffer, const char *text)
{
    put_bytes(buffer, text, text_length(text));
}

void put_number(struct buffer *buffer, uint64_t number)
{
    char digits[20];
    size_t start = sizeof digits;
    do
        digits[--start] = (char)('0' + number % 10);
    while (number /= 10);
    put_bytes(buffer, digits + start, sizeof digits - start);
}

static void put_hex_byte(struct buffer *buffer, const char *prefix, char byte)
{
    static const char digits[] = "0123456789abcdef";
    put_text(buffer, prefix);
    put_bytes(buffer, &digits[(unsigned char)byte >> 4], 1);
    put_bytes(buffer, &digits[byte & 15], 1);
}

/* Of the leading ASCII that JSON takes as it is. */
static size_t plain_length(const char *text)
{
    size_t length = 0;
    while (text[length] >= ' ' && text[length] <= '~' && text[length] != '"' &&
           text[length] != '\\')
        length++;
    return length;
}

static void put_json_escape(struct buffer *buffer, unsigned point)
{
    put_hex_byte(buffer, "\\u", (char)(point >> 8));
    put_hex_byte(buffer, "", (char)point);
}

void put_json_string(struct buffer *buffer, const char *text)
{
    if (!text) {
        put_text(buffer, "null");
        return;
    }
    put_text(buffer, "\"");
    while (*text) {
        size_t length = plain_length(text);
        length = length ? length : trace_utf8_length(text);
        if (length == 0)
            put_hex_byte(buffer, "\\uf7", *text);
        else if (!trace_printable_length(text) || *text == '"' || *text == '\\')
            put_json_escape(buffer, trace_code_point(text, length));
        else
            put_bytes(buffer, text, length);
        text += length ? length : 1;
    }
    put_text(buffer, "\"");
}

void put_printable(struct buffer *buffer, const char *text)
{
    while (*text) {
        size_t length = trace_printable_length(text);
        if (length == 0) {
            put_hex_byte(buffer, "\\x", *text++);
        } else {
            put_bytes(buffer, text, length);
            text += length;
        }
    }
}

void put_shell_quoted(struct buffer *buffer, const char *text)
{
    put_text(buffer, "'");
    while (*text) {
        size_t length = trace_printable_length(text);
        if (*text == '\'')
            put_text(buffer, "'\\''");
        else
            put_bytes(buffer, text, length);
        text += length;
        if (length)
            continue;
        /* $(...) drops final newlines, so the byte after them goes inside too. */
        put_text(buffer, "'\"$(printf '");
        for (unsigned byte = '\n'; byte == '\n' && *text;) {
            byte = (unsigned char)*text++;
            put_bytes(buffer,
                      (const char[]){'\\', (char)('0' + (byte >> 6)), (char)('0' + (byte >> 3 & 7)),
                                     (char)('0' + (byte & 7))},
                      4);
        }
        put_text(buffer, "')\"'");
    }
    put_text(buffer, "'");
}
