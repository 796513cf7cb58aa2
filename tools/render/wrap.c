#include "render/wrap.h"

#define LONGEST_CLAUSE 40

int indent_for(const char *word, size_t indent)
{
    size_t length = strlen(word);
    return (int)(length + indent > WIDEST_LINE && length <= WIDEST_LINE ? WIDEST_LINE - length
                                                                        : indent);
}

/* What stays on one line: a word, a short clause, or a command of ours that ends the text. */
static size_t unit_length(const char *text, const char *before, size_t indent)
{
    size_t length = strcspn(text, " "), clause = length;
    if (starts_with(before, ": cudatrace "))
        return strlen(text);
    while (clause <= LONGEST_CLAUSE && text[clause] && clause && !strchr(",;:", text[clause - 1]))
        clause += 1 + strcspn(text + clause + 1, " ");
    if (clause <= LONGEST_CLAUSE && strchr(",;:", *before))
        return clause;
    const char *colon = length + indent > WIDEST_LINE ? memmem(text, length, ":/", 2) : NULL;
    return colon && colon[2] != '/' ? (size_t)(colon + 1 - text) : length;
}

const char *wrapped(const char *lead, const char *text, size_t indent)
{
    struct builder lines = {0};
    size_t column = strlen(lead);
    append(&lines, lead);
    for (const char *at = printable(text), *start = at; *at;) {
        size_t gap = strspn(at, " "),
               length = unit_length(at + gap, at == start ? " " : at - 1, indent);
        bool is_hopeless = at == start && length > WIDEST_LINE;
        if (length && column + gap + length > WIDEST_LINE && !is_hopeless) {
            while (lines.length && lines.data[lines.length - 1] == ' ')
                lines.data[--lines.length] = '\0';
            column = (size_t)indent_for(copy_text(at + gap, length), indent);
            append(&lines, format("%s%*s", lines.length ? "\n" : "", (int)column, ""));
            at += gap, gap = 0;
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
    if (used + strlen(text) <= WIDEST_LINE)
        return text;
    const char *space = memrchr(text, ' ', WIDEST_LINE - used - strlen("..."));
    return format("%s...", copy_text(text, space ? (size_t)(space + 1 - text) : 0));
}
