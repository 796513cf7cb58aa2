#include "explain/explain.h"

#include <ctype.h>
#include <stdlib.h>

/* Only ASCII decides anything, so the rest of UTF-16 becomes a placeholder. */
static const char *as_bytes(struct bytes log)
{
    size_t zeros[2] = {0}, sample = log.size < 4096 ? log.size : 4096;
    for (size_t i = 0; i < sample; i++)
        zeros[i % 2] += !log.data[i];
    size_t low = zeros[0] > zeros[1], length = 0;
    /* A log that was rotated while open starts with zeros too, but at odd and even places alike. */
    bool is_wide = zeros[!low] - zeros[low] > sample / 4;
    char *text = arena_allocate(log.size + 1);
    for (size_t i = 0; i + is_wide < log.size; i += 1 + is_wide) {
        char byte =
            (char)(is_wide ? (log.data[i + 1 - low] ? ' ' : log.data[i + low]) : log.data[i]);
        text[length++] = (char)(byte ? byte : ' ');
    }
    return text;
}

/* JSON log lines and Python's repr; twice over where one was logged inside the other. */
static const char *unescaped(const char *text)
{
    struct builder plain = {0};
    while (*text) {
        size_t run = strcspn(text, "\\"), slashes = strspn(text + run, "\\");
        append_bytes(&plain, text, run);
        text += run + slashes;
        size_t digits = *text == 'u' ? 4 : *text == 'x' ? 2 : 0;
        char byte = '\\';
        if (!slashes)
            break;
        if (digits && strspn(text + 1, "0123456789abcdefABCDEF") >= digits) {
            long point = strtol(copy_text(text + 1, digits), NULL, 16);
            byte = (char)(point && point < 0x80 ? point : ' ');
            text += 1 + digits;
        } else if (*text && strchr("nrt\"'/", *text)) {
            byte = (char)(isalpha((unsigned char)*text) ? '\n' : *text);
            text++;
        }
        append_bytes(&plain, &byte, 1);
    }
    return built(&plain);
}

/* The length of a colour code, whose escape byte may have been lost or spelt out on the way. */
static size_t colour_length(const char *text)
{
    static const char *const introducers[] = {"\033[",         "^[[",   "\xE2\x90\x9B[",
                                              "\xEF\xBF\xBD[", "#033[", "["};
    EACH_ROW (introducer, introducers) {
        if (*text != **introducer || !starts_with(text, *introducer))
            continue;
        size_t start = strlen(*introducer), digits = strspn(text + start, "0123456789;?");
        char final = text[start + digits];
        if (start == 1 ? digits && final == 'm' : isalpha((unsigned char) final))
            return start + digits + 1;
    }
    return 0;
}

/* What chat, mail and web pages make of plain characters. */
static const char *const substitutes[][2] = {
    {"\xC2\xA0", " "},      {"\xA0", " "},          {"\xE2\x80\x98", "'"}, {"\xE2\x80\x99", "'"},
    {"\xE2\x80\x9C", "\""}, {"\xE2\x80\x9D", "\""}, {"\xE2\x80\x8B", ""},  {"\xEF\xBB\xBF", ""},
    {"\xE2\x94\x82", " "},  {"&quot;", "\""},       {"&#39;", "'"},        {"&gt;", ">"},
    {"&nbsp;", " "}};

/* Line breaks become spaces, so a log reads the same wrapped, quoted or run together. */
const char *normalize_log(struct bytes log)
{
    struct builder flat = {0};
    bool starts_line = true, follows_high_byte = false;
    for (const char *text = unescaped(as_bytes(log)); *text;) {
        size_t length = colour_length(text);
        const char *piece = length ? "" : NULL;
        EACH_ROW (pair, substitutes)
            if (!piece && *text == *(*pair)[0] && starts_with(text, (*pair)[0]) &&
                !(follows_high_byte && *text == '\xA0'))
                piece = (*pair)[1], length = strlen((*pair)[0]);
        char byte = *(piece ? piece : text);
        follows_high_byte = !piece && (byte & 0x80);
        text += length ? length : 1;
        if (!byte)
            continue;
        starts_line = byte == '\n' || byte == '\r' ||
                      (starts_line && (byte == '>' || byte == ' ' || byte == '\t'));
        bool is_blank = starts_line || (unsigned char)byte <= ' ';
        if (!is_blank || (flat.length && flat.data[flat.length - 1] != ' '))
            append_bytes(&flat, is_blank ? " " : &byte, 1);
    }
    return built(&flat);
}
