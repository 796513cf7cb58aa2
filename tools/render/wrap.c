#include "render/wrap.h"

#include <sys/ioctl.h>

#define WIDEST_LINE 120
#define NARROWEST_LINE 40
#define LONGEST_CLAUSE 40

static size_t width = WIDEST_LINE;

void set_line_width(size_t columns)
{
    width = columns && columns < WIDEST_LINE ? columns : WIDEST_LINE;
    if (width < NARROWEST_LINE)
        width = NARROWEST_LINE;
}

size_t line_width(void)
{
    return width;
}

int indent_for(const char *word, size_t indent)
{
    size_t length = strlen(word);
    return (int)(length + indent > width && length <= width ? width - length : indent);
}

/* The length of what must stay on one line, at the start of `text`: a command of ours that ends the
 * text, a short clause, one entry of a list of paths that is too wide, or else a word. `before`
 * points at the last character that was written. */
static size_t unbreakable_length(const char *text, const char *before, size_t indent)
{
    size_t word = strcspn(text, " "), clause = word;
    if (starts_with(before, ": cudatrace "))
        return strlen(text);
    while (clause <= LONGEST_CLAUSE && text[clause] && clause && !strchr(",;:", text[clause - 1]))
        clause += 1 + strcspn(text + clause + 1, " ");
    if (clause <= LONGEST_CLAUSE && strchr(",;:", *before))
        return clause;
    const char *colon = word + indent > width ? memmem(text, word, ":/", 2) : NULL;
    return colon && colon[2] != '/' ? (size_t)(colon + 1 - text) : word;
}

const char *wrapped(const char *lead, const char *text, size_t indent)
{
    struct builder lines = {0};
    size_t column = strlen(lead);
    append(&lines, lead);
    for (const char *at = printable(text), *start = at; *at;) {
        size_t gap = strspn(at, " "),
               length = unbreakable_length(at + gap, at == start ? " " : at - 1, indent);
        bool fits_no_line = at == start && length > width;
        if (length && column + gap + length > width && !fits_no_line) {
            while (lines.length && lines.data[lines.length - 1] == ' ')
                lines.data[--lines.length] = '\0';
            column = (size_t)indent_for(copy_text(at + gap, length), indent);
            append(&lines, format("%s%*s", lines.length ? "\n" : "", (int)column, ""));
            at += gap;
            gap = 0;
        }
        append_bytes(&lines, at, gap + length);
        column += gap + length;
        at += gap + length;
    }
    return built(&lines);
}

void write_wrapped(FILE *out, const char *lead, const char *text, size_t indent)
{
    fprintf(out, "%s\n", wrapped(lead, text, indent));
}

const char *cut_to_fit(const char *text, size_t used)
{
    text = printable(text);
    if (used + strlen(text) <= width)
        return text;
    const char *space = memrchr(text, ' ', width - used - strlen("..."));
    return format("%s...", copy_text(text, space ? (size_t)(space + 1 - text) : 0));
}

size_t columns_of(FILE *stream)
{
    struct winsize size;
    return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

void tell_user(const char *text)
{
    set_line_width(columns_of(stderr));
    write_wrapped(stderr, "cudatrace: ", text, 2);
}
