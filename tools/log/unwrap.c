/* Joins the lines that a terminal broke, even in the middle of a word. It leaves no mark where it
 * wraps, but all such lines have the same width. The widths of the longest line and of the
 * commonest long one are tried, since a paste may also have prose. */
#include "log/decode.h"

#include "base/pattern.h"
#include "knowledge/releases.h"
#include "log/scan.h"

#include <ctype.h>

#define NARROWEST 30
#define WIDEST 400
#define USUAL_WIDTH 80
#define TAB_WIDTH 8
#define LARGEST_COMPARED (1UL << 20)
/* The beginnings of lines that do not continue the line above. */
#define NEW_LINE                                                                                   \
    "\\G(Traceback \\(| *File \"|Cell "                                                            \
    "In|<ipython-input|[\\w.]*[A-Za-z]{2}(Error|Exception|Warning): "                              \
    "|\\d{4}-\\d\\d-\\d\\d[ T]|"                                                                   \
    "\\[(rank\\d|\\d{4}-)|[IWEF]\\d{4} |(INFO|WARNING|ERROR)\\b)"
#define FRAGMENT "\\G([,)_]| [a-zA-Z]|(?![A-Z][a-z]+\\W*(\\n|$))[\\w.]+(\\n|$))"

struct line {
    const char *start;
    size_t size, columns;
};

static struct line line_at(const char *start)
{
    struct line line = {start, strcspn(start, "\n"), 0};
    for (size_t i = 0; i < line.size && line.columns <= WIDEST; i++)
        if (start[i] == '\t')
            line.columns += TAB_WIDTH - line.columns % TAB_WIDTH;
        else if ((start[i] & 0xC0) != 0x80) /* not a continuation byte of UTF-8 */
            line.columns++;
    return line;
}

static const char *next_line(struct line line)
{
    return line.start + line.size + (line.start[line.size] == '\n');
}

/* True if two lines begin the same, digits aside, as in a table or a progress report. */
static bool begin_alike(const char *left, const char *right)
{
    enum { COMPARED = 5 };
    for (size_t i = 0; i < COMPARED; i++)
        if (!right[i] || (left[i] != right[i] &&
                          !(isdigit((unsigned char)left[i]) && isdigit((unsigned char)right[i]))))
            return false;
    return true;
}

/* The rows of a table or a box, as nvidia-smi and rich draw them, have one width too. */
static bool is_table_row(struct line line)
{
    static const char *const borders[] = {"|",  "+",   "│",   "╭",   "╰",
                                          "──", "---", "===", "***", "###"};
    return FIND_ROW(border, borders, starts_with(line.start, *border));
}

/* True if the line fills the width, and the next may be the rest of it. Tools such as fold count
 * bytes, and a terminal counts characters. `first` is where the unwrapped line began. */
static bool is_continued(struct line line, const char *first, size_t width)
{
    const char *next = next_line(line);
    return (line.columns == width || line.size == width) && *next && *next != '\n' &&
           !is_table_row(line) && !begin_alike(first, next) &&
           !find_next(&(struct search){NEW_LINE, next, .length = strnlen(next, WIDEST)});
}

/* The line ends early, just where the next word would not have fitted. One column is what a
 * terminal's copy loses with a final space. */
static bool is_wrapped_at_word(struct line line, size_t width)
{
    enum { LONGEST_WORD = 16 };
    size_t word = strcspn(next_line(line), " \n");
    return line.columns + 1 < width && word < LONGEST_WORD && line.columns + word >= width;
}

/* The next line is a continuation: it closes a bracket, or starts with punctuation or mid-name. */
static bool is_followed_by_fragment(struct line line)
{
    const char *open = memrchr(line.start, '(', line.size), *next = next_line(line);
    bool is_open = open && !memchr(open, ')', (size_t)(line.start + line.size - open));
    return find_next(&(struct search){is_open ? "\\G[^(\\n]*\\)" : FRAGMENT, next,
                                      .length = strnlen(next, WIDEST)});
}

struct joined {
    const char *text;
    size_t joins;
    size_t longer_lines; /* than the width */
    size_t fragments;    /* joins with a line that could not stand alone */
    size_t word_wraps;   /* signs that the text was wrapped between words, which needs no joining */
};

static struct joined join_at(const char *log, size_t width)
{
    struct builder text = {0};
    struct joined joined = {.text = log};
    const char *first = log, *copied = log;
    for (struct line line = line_at(log); *line.start; line = line_at(next_line(line))) {
        if (!is_continued(line, first, width)) {
            joined.longer_lines += line.columns > width;
            joined.word_wraps += is_wrapped_at_word(line, width);
            first = next_line(line);
            continue;
        }
        append_bytes(&text, copied, (size_t)(line.start + line.size - copied));
        copied = next_line(line);
        joined.joins++;
        joined.fragments += is_followed_by_fragment(line);
        joined.word_wraps += islower((unsigned char)copied[-2]) && isupper((unsigned char)*copied);
    }
    if (joined.joins) {
        append(&text, copied);
        joined.text = built(&text);
    }
    return joined;
}

/* Counts the matches that captured a complete name: a library's, or that of a driver's symbol. */
static size_t count_whole_names(const struct scan *scan)
{
    size_t count = 0;
    EACH (match, scan->matches)
        count += (size_t)has_match(map_get(&match->captures, "library"), "(^|/)lib[^/]+\\.so") +
                 (release_of_driver_symbol(map_get(&match->captures, "symbol")) != NULL);
    return count;
}

static bool has_other_message(const struct scan *scan, const struct scan *other)
{
    return ANY(match, scan->matches, !ANY(each, other->matches, each->message == match->message));
}

static bool has_different_matches(const struct scan *scan, const struct scan *other)
{
    return scan->matches.count != other->matches.count ||
           ANY(match, scan->matches,
               !ANY(each, other->matches,
                    equal(each->text, match->text) && each->level == match->level));
}

/* True if the log was wrapped at this width. It was if joining reveals a known message or name, or
 * completes a message with a fragment. Otherwise the width must look like a margin: many lines end
 * there and few go past it. */
static bool is_wrapped(const char *log, struct joined joined, size_t width)
{
    bool is_margin =
        !joined.longer_lines ||
        (width >= USUAL_WIDTH && joined.longer_lines < joined.joins && !joined.word_wraps);
    bool looks_wrapped =
        is_margin && joined.word_wraps < joined.joins && (joined.joins > 1 || width == USUAL_WIDTH);
    if (!joined.joins || strlen(log) > LARGEST_COMPARED)
        return joined.joins && looks_wrapped;
    struct scan before = scan_log(log), after = scan_log(joined.text);
    if (has_other_message(&after, &before) ||
        count_whole_names(&after) > count_whole_names(&before))
        return true;
    if (!joined.longer_lines && joined.fragments == joined.joins &&
        has_different_matches(&after, &before))
        return true;
    return looks_wrapped && (joined.joins > 1 || !has_other_message(&before, &after));
}

const char *unwrap_log(const char *log)
{
    size_t counts[WIDEST + 1] = {0}, longest = 0, commonest = 0;
    for (struct line line = line_at(log); *line.start; line = line_at(next_line(line))) {
        longest = line.columns > longest ? line.columns : longest;
        if (line.columns >= NARROWEST && line.columns <= WIDEST)
            counts[line.columns]++;
    }
    for (size_t width = NARROWEST; width <= WIDEST; width++)
        commonest = counts[width] && counts[width] >= counts[commonest] ? width : commonest;
    const size_t widths[] = {longest, commonest, USUAL_WIDTH};
    EACH_ROW (width, widths) {
        if (*width > WIDEST || !counts[*width] ||
            (*width != longest && strlen(log) > LARGEST_COMPARED))
            continue;
        counts[*width] = 0;
        struct joined joined = join_at(log, *width);
        if (is_wrapped(log, joined, *width))
            return joined.text;
    }
    return log;
}
