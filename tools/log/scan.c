#include "log/scan.h"

#include "base/pattern.h"
#include "base/pattern_set.h"
#include "log/decode.h"

#define MOST_MATCHES 500 /* and as many again that are fatal, and the first of each message */
#define LONGEST_MATCH 8192
#define LONGEST_PREAMBLE 300
#define SHORTEST_WRAPPED_LINE 60
#define LONGEST_STATEMENT 600
#define SIZE_OF_END (256UL << 10)
#define AROUND_MATCH (2UL << 10)

size_t line_start(const char *lines, size_t offset, size_t most_back)
{
    size_t start = offset;
    while (start && offset - start < most_back && lines[start - 1] != '\n')
        start--;
    return start;
}

/* Goes by the nearest word such as "Warning:" or "Error:" before the message. That may be on the
 * line above, if the line is long or ends in a colon. */
static enum log_level level_of(const struct scan *scan, const struct message_match *match,
                               size_t length)
{
    if (find_next(&(struct search){ignored_pattern, scan->lines, length, .end = match->end,
                                   .last_start = match->end}))
        return LOG_LEVEL_WARNING;
    size_t start = line_start(scan->lines, match->start, LONGEST_PREAMBLE);
    size_t above = start > 1 ? line_start(scan->lines, start - 1, LONGEST_PREAMBLE) : start;
    if (above < start && (start - above > SHORTEST_WRAPPED_LINE || scan->lines[start - 2] == ':'))
        start = above;
    enum log_level level = LOG_LEVEL_UNMARKED;
    for (struct search search = {log_level_pattern, scan->flat, match->end, .end = start};
         find_next(&search);)
        level = captured(&search, "fatal") ? LOG_LEVEL_FATAL : LOG_LEVEL_WARNING;
    return level;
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
                                      .length = strnlen(rest, LONGEST_MATCH)});
}

static int by_start(const void *left, const void *right)
{
    const struct message_match *first = left, *second = right;
    return (first->start > second->start) - (first->start < second->start);
}

static bool has_context(const struct message *message, const char *text)
{
    return !FIND_ROW(context, message->context, *context && !has_match(text, *context)) &&
           !has_match(text, message->unless);
}

const char *ends_of_log(const char *log, const char *separator)
{
    if (strlen(log) <= 2 * SIZE_OF_END)
        return log;
    return format("%s%s%s", copy_text(log, SIZE_OF_END), separator, last_bytes(log, SIZE_OF_END));
}

/* Where a message's context is sought. Of a long log, that is its ends, and the text around the
 * first match of each message. */
static const char *context_text(const char *text, match_list hits)
{
    const char *ends = ends_of_log(text, " ");
    if (ends == text)
        return text;
    string_list parts = STRING_LIST(ends);
    bool *was_added = arena_allocate(message_count);
    EACH (hit, hits) {
        const char *from = text + (hit->start > AROUND_MATCH ? hit->start - AROUND_MATCH : 0);
        if (!was_added[hit->pattern])
            PUSH(parts, copy_text(from, strnlen(from, 2 * AROUND_MATCH)));
        was_added[hit->pattern] = true;
    }
    return join(parts, " ");
}

static const struct pattern_set *message_patterns(void)
{
    static const struct pattern_set *set;
    string_list patterns = {0};
    for (size_t i = 0; !set && i < message_count; i++)
        PUSH(patterns, messages[i].pattern);
    return set = set ? set : pattern_set_of(patterns);
}

/* Finds every match of every message. Of matches that overlap, the one that ends last wins, and
 * then the one whose message comes first in the table. */
static void find_matches(struct scan *scan)
{
    __typeof__(scan->matches) all = {0};
    enum { UNTRIED, ABSENT, PRESENT } *contexts = arena_allocate(message_count * sizeof *contexts);
    match_list hits = find_all(message_patterns(), scan->flat, LONGEST_MATCH);
    const char *context = context_text(scan->flat, hits);
    EACH (hit, hits) {
        const struct message *message = &messages[hit->pattern];
        if (!contexts[hit->pattern])
            contexts[hit->pattern] = has_context(message, context) ? PRESENT : ABSENT;
        if (contexts[hit->pattern] == PRESENT &&
            !is_quoted_source(scan->lines, hit->start, hit->end))
            PUSH(all, NEW(struct message_match, message, hit->start, .end = hit->end));
    }
    SORT(all, by_start);
    EACH (match, all) {
        const struct message_match *last = LAST(scan->matches);
        if (!last || last->end <= match->start)
            PUSH(scan->matches, match);
        else if (match->end > last->end ||
                 (match->end == last->end && match->message < last->message))
            scan->matches.items[scan->matches.count - 1] = match;
    }
}

/* Keeps the first match of each distinct text, and gives it the worst level of all its repeats. */
struct scan scan_log(const char *log)
{
    struct scan all = {.lines = normalize_log(log)};
    size_t length = strlen(all.lines);
    char *flat = copy_text(all.lines, length);
    for (char *line_end = flat; (line_end = strchr(line_end, '\n'));)
        *line_end = ' ';
    all.flat = flat;
    struct scan distinct = all;
    struct map known = {0};
    find_matches(&all);
    bool *was_matched = arena_allocate(message_count);
    struct builder text = {0};
    EACH (match, all.matches) {
        text.length = 0;
        append_bytes(&text, flat + match->start, match->end - match->start);
        struct message_match *first = map_get(&known, built(&text));
        bool is_new_message = !was_matched[match->message - messages];
        if (first ? first->level == LOG_LEVEL_FATAL
                  : distinct.matches.count >= 2UL * MOST_MATCHES && !is_new_message)
            continue;
        match->level = level_of(&all, match, length);
        if (first) {
            first->level = match->level > first->level ? match->level : first->level;
        } else if (distinct.matches.count < MOST_MATCHES || match->level == LOG_LEVEL_FATAL ||
                   is_new_message) {
            struct search again = {match->message->pattern, flat, length, .end = match->start};
            match->text = copy_text(text.data, text.length);
            match->captures = find_next(&again) ? captures_of(&again) : (struct map){0};
            map_put(&known, match->text, PUSH(distinct.matches, match));
            was_matched[match->message - messages] = true;
        }
    }
    return distinct;
}

const char *shorten_log(const char *log, size_t size_of_end, const char *kept_line)
{
    size_t length = strlen(log), copied = 0;
    if (length <= size_of_end)
        return log;
    const char *end = or_else(after(last_bytes(log, size_of_end), "\n"), "");
    struct scan start = scan_log(copy_text(log, length - strlen(end)));
    struct builder kept = {0};
    append(&kept, "[the start is left out]\n");
    EACH (match, start.matches) {
        size_t from = line_start(start.lines, match->start, LONGEST_PREAMBLE);
        const char *rest = start.lines + match->end;
        if (match->end > copied && kept.length < size_of_end) {
            copied = match->end + strcspn(copy_text(rest, strnlen(rest, LONGEST_PREAMBLE)), "\n");
            append(&kept, format("%.*s\n", (int)(copied - from), start.lines + from));
        }
    }
    append(&kept, if_known("", kept_line, "\n"));
    append(&kept, end);
    return built(&kept);
}
