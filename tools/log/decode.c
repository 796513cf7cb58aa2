#include "log/decode.h"

#include "base/pattern.h"

#include <ctype.h>
#include <iconv.h>
#include <stdlib.h>

static struct bytes from_utf16(struct bytes log)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        fail("the log is in UTF-16, which this system's iconv cannot read; save it as UTF-8");
    size_t room = 2 * log.size;
    char *text = arena_allocate(room), *in = (char *)log.data, *out = text;
    while (iconv(converter, &in, &log.size, &out, &room) == (size_t)-1 && log.size >= 2) {
        in += 2; /* skips half of a surrogate pair */
        log.size -= 2;
    }
    iconv_close(converter);
    return (struct bytes){text, (size_t)(out - text)};
}

const char *decode_log(struct bytes log)
{
    if (log.size >= 2 && (!memcmp(log.data, "\xFF\xFE", 2) || !memcmp(log.data, "\xFE\xFF", 2)))
        log = from_utf16(log);
    char *text = arena_allocate(log.size + 1), *end = text;
    for (size_t i = 0; i < log.size; i++)
        if (log.data[i])
            *end++ = log.data[i];
    return replace_matches(replace_matches(text, "\033\\[[0-9;?]*+[A-Za-z]", ""), "\r\n?", "\n");
}

/* How many backslashes separate the directories of a Windows path on this line: 1, or more if the
 * line was escaped. 0 if it has no such path, which shows by a drive or by a letter that no escape
 * has.
 */
static size_t separator_length(const char *line)
{
    struct search search = {"(?<=\\b[A-Z]:)\\\\++(?=\\w)|\\\\++(?=[ac-dg-mo-qsvwyzA-Z])", line,
                            .length = strcspn(line, "\n")};
    return find_next(&search) ? search.end - search.start : 0;
}

/* Undoes the backslash escapes of JSON and of Python's repr. A run of backslashes counts as one,
 * since one may have been logged inside the other. */
static const char *unescaped(const char *text)
{
    struct builder plain = {0};
    size_t separator = separator_length(text);
    while (*text) {
        size_t run = strcspn(text, "\\"), slashes = strspn(text + run, "\\");
        const char *line_end = memrchr(text, '\n', run);
        append_bytes(&plain, text, run);
        text += run + slashes;
        size_t digits = *text == 'u' ? 4 : 2;
        char byte = '\\';
        if (!slashes)
            break;
        separator = line_end ? separator_length(line_end + 1) : separator;
        bool is_escape = !separator || slashes % separator;
        if (is_escape && (*text == 'u' || *text == 'x') &&
            strspn(text + 1, "0123456789abcdefABCDEF") >= digits) {
            long point = strtol(copy_text(text + 1, digits), NULL, 16);
            byte = (char)(point && point < 0x80 ? point : ' ');
            text += 1 + digits;
        } else if (is_escape && *text && strchr("nrt\"'/", *text)) {
            byte = (char)(isalpha((unsigned char)*text) ? '\n' : *text);
            text++;
        }
        append_bytes(&plain, &byte, 1);
    }
    return built(&plain);
}

/* Applied in this order. */
static const char *const substitutes[][2] = {
    /* A colour code, whose escape byte may have been lost or spelt out on the way. */
    {"(\033|\\^\\[|␛|\xEF\xBF\xBD|#033)\\[[0-9;?]*+[A-Za-z]|\\[[0-9;?]++m|\xE2\x80\x8B|"
     "\xEF\xBB\xBF",
     ""},
    {"‘|’|&#39;", "'"},
    {"“|”|&quot;", "\""},
    {"&gt;", ">"},
    {"\xC2\xA0|(?<![\x80-\xFF])\xA0|│|&nbsp;|[\x01-\x09\x0B-\x1F]", " "},
    {"  ++", " "},
    {" \n[\n> ]*+|\n[\n> ]++", "\n"},
};

const char *normalize_log(const char *text)
{
    text = strchr(text, '\\') ? unescaped(text) : text;
    EACH_ROW (pair, substitutes)
        text = replace_matches(text, (*pair)[0], (*pair)[1]);
    return text;
}
