#include "log/scan.h"

#include "base/keywords.h"
#include "base/pattern.h"
#include "log/decode.h"

#define MOST_MENTIONS 500 /* and as many again that are fatal, and the first of each row */
#define LONGEST_MENTION 8192
#define LONGEST_PREAMBLE 300
#define SHORTEST_WRAPPED_LINE 60
#define LONGEST_STATEMENT 600

size_t line_start(const char *lines, size_t offset, size_t most_back)
{
    size_t start = offset;
    while (start && offset - start < most_back && lines[start - 1] != '\n')
        start--;
    return start;
}

/* By the nearest marker before the message. Its line may carry on from the one above. */
static enum tone tone_of(const struct scan *scan, const struct mention *mention, size_t length)
{
    if (find_next(&(struct search){ignored_pattern, scan->lines, length, .end = mention->end,
                                   .last_start = mention->end}))
        return TONE_WARNING;
    size_t start = line_start(scan->lines, mention->start, LONGEST_PREAMBLE);
    size_t above = start > 1 ? line_start(scan->lines, start - 1, LONGEST_PREAMBLE) : start;
    if (above < start && (start - above > SHORTEST_WRAPPED_LINE || scan->lines[start - 2] == ':'))
        start = above;
    enum tone tone = TONE_PLAIN;
    for (struct search search = {tone_pattern, scan->flat, mention->end, .end = start};
         find_next(&search);)
        tone = has_captured(&search, "fatal") ? TONE_FATAL : TONE_WARNING;
    return tone;
}

bool is_quoted_source(const char *lines, size_t start, size_t end)
{
    const char *rest = lines + end;
    size_t from = start > LONGEST_STATEMENT ? start - LONGEST_STATEMENT : 0;
    /* The first test reads one line, and spares most messages the second. */
    return find_next(&(struct search){open_string_pattern, lines, start,
                                      .end = line_start(lines, start, LONGEST_PREAMBLE)}) &&
           find_next(&(struct search){quoted_source_pattern, lines, start, .end = from}) &&
           find_next(&(struct search){rest_of_traceback_pattern, rest,
                                      .length = strnlen(rest, LONGEST_MENTION)});
}

static int by_start(const void *left, const void *right)
{
    size_t first = ((const struct mention *)left)->start,
           second = ((const struct mention *)right)->start;
    return (first > second) - (first < second);
}

static bool has_context(const struct message *message, const char *text)
{
    EACH_ROW (context, message->context)
        if (*context && !has_match(text, *context))
            return false;
    return !message->unless || !has_match(text, message->unless);
}

static const struct pattern_set *message_patterns(void)
{
    static const struct pattern_set *set;
    string_list patterns = {0};
    for (size_t i = 0; !set && i < message_count; i++)
        PUSH(patterns, messages[i].pattern);
    return set = set ? set : pattern_set_of(patterns);
}

static void find_mentions(struct scan *scan)
{
    __typeof__(scan->mentions) all = {0};
    enum { UNTRIED, ABSENT, PRESENT } *contexts = arena_allocate(message_count * sizeof *contexts);
    match_list matches = find_all(message_patterns(), scan->flat, LONGEST_MENTION);
    EACH (match, matches) {
        const struct message *message = &messages[match->pattern];
        if (!contexts[match->pattern])
            contexts[match->pattern] = has_context(message, scan->flat) ? PRESENT : ABSENT;
        if (contexts[match->pattern] == PRESENT &&
            !is_quoted_source(scan->lines, match->start, match->end))
            PUSH(all, NEW(struct mention, message, match->start, .end = match->end));
    }
    SORT(all, by_start);
    EACH (mention, all) {
        const struct mention *last = LAST(scan->mentions);
        if (!last || last->end <= mention->start)
            PUSH(scan->mentions, mention);
        else if (mention->end > last->end ||
                 (mention->end == last->end && mention->message < last->message))
            scan->mentions.items[scan->mentions.count - 1] = mention;
    }
}

struct scan scan_log(const char *log)
{
    struct scan all = {.lines = plain_log(log)};
    size_t length = strlen(all.lines);
    char *flat = copy_text(all.lines, length);
    for (char *line_end = flat; (line_end = strchr(line_end, '\n'));)
        *line_end = ' ';
    all.flat = flat;
    struct scan distinct = all;
    struct map known = {0};
    find_mentions(&all);
    bool *is_heard = arena_allocate(message_count);
    struct builder text = {0};
    EACH (mention, all.mentions) {
        text.length = 0;
        append_bytes(&text, flat + mention->start, mention->end - mention->start);
        struct mention *first = map_get(&known, built(&text));
        bool is_new_row = !is_heard[mention->message - messages];
        if (first ? first->tone == TONE_FATAL
                  : distinct.mentions.count >= 2UL * MOST_MENTIONS && !is_new_row)
            continue;
        mention->tone = tone_of(&all, mention, length);
        if (first) {
            first->tone = mention->tone > first->tone ? mention->tone : first->tone;
        } else if (distinct.mentions.count < MOST_MENTIONS || mention->tone == TONE_FATAL ||
                   is_new_row) {
            struct search again = {mention->message->pattern, flat, length, .end = mention->start};
            mention->text = copy_text(text.data, text.length);
            mention->captures = find_next(&again) ? captures_of(&again) : (struct map){0};
            map_put(&known, mention->text, PUSH(distinct.mentions, mention));
            is_heard[mention->message - messages] = true;
        }
    }
    return distinct;
}

const char *shorten_log(const char *log, size_t size_of_end, const char *kept_line)
{
    size_t length = strlen(log), copied = 0;
    if (length <= size_of_end)
        return log;
    const char *end = or_else(after(log + length - size_of_end, "\n"), "");
    struct scan start = scan_log(copy_text(log, length - strlen(end)));
    struct builder kept = {0};
    append(&kept, "[the start is left out]\n");
    EACH (mention, start.mentions) {
        size_t from = line_start(start.lines, mention->start, LONGEST_PREAMBLE);
        const char *rest = until(copy_text(start.lines + mention->end,
                                           strnlen(start.lines + mention->end, LONGEST_PREAMBLE)),
                                 "\n");
        if (mention->end > copied && kept.length < size_of_end) {
            copied = mention->end + strlen(rest);
            append(&kept, format("%.*s\n", (int)(copied - from), start.lines + from));
        }
    }
    append(&kept, if_known("", kept_line, "\n"));
    append(&kept, end);
    return built(&kept);
}
