/* The first half of this file parses a regular expression to find its keywords. Each read_ function
 * moves `*at` past one part of the syntax, and gives the words of which every match of that part
 * must contain one. The second half puts the keywords in a hash table, and scans a text. */
#include "base/pattern_set.h"

#include "base/pattern.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/param.h>

#define BUCKET_BITS 14
#define SEARCHED_AT_ONCE 64 /* bytes past a keyword, so that a run of them costs one search */

static size_t shortest_of(string_list words)
{
    size_t shortest = 0;
    EACH (word, words)
        shortest = !shortest || strlen(word) < shortest ? strlen(word) : shortest;
    return shortest;
}

static void keep_longer(string_list *best, string_list words)
{
    if (shortest_of(words) > shortest_of(*best))
        *best = words;
}

static bool skip(const char **at, char wanted)
{
    bool is_there = **at == wanted;
    if (is_there)
        ++*at;
    return is_there;
}

static string_list read_alternatives(const char **at);

static string_list read_group(const char **at)
{
    bool is_assertion = matches_any(copy_text(*at, strnlen(*at, 3)), "[?][=!]* [?]<[=!] [*]*");
    if (**at == '?' && !is_assertion) { /* a name, or options */
        *at += strcspn(*at, ">:)");
        if (**at != ')')
            ++*at;
    }
    string_list words = read_alternatives(at);
    skip(at, ')');
    return is_assertion ? (string_list){0} : words;
}

/* Returns the atom's character if it is a literal, or else 0. `words` gets a group's keywords. */
static char read_atom(const char **at, string_list *words)
{
    char first = *(*at)++;
    if (first == '(') {
        *words = read_group(at);
    } else if (first == '[') {
        skip(at, '^');
        skip(at, ']'); /* at the start of a class, this is an ordinary character */
        for (; **at && !skip(at, ']'); ++*at)
            skip(at, '\\');
    } else if (first == '\\') {
        return (char)(ispunct((unsigned char)*(*at)++) ? (*at)[-1] : 0);
    }
    return (char)(strchr("([.^$", first) ? 0 : first);
}

/* Returns true if there is a quantifier, so that the atom before it may be absent or repeated. */
static bool read_quantifier(const char **at)
{
    if (!**at || !strchr("?*+{", **at))
        return false;
    *at += **at == '{' ? strcspn(*at, "}") + 1 : 1;
    if (!skip(at, '?'))
        skip(at, '+');
    return true;
}

/* Chooses the longest run of literal characters, or the keywords of a group if they are longer. */
static string_list read_sequence(const char **at)
{
    string_list best = {0};
    struct builder run = {0};
    for (bool is_over = false; !is_over;) {
        string_list words = {0};
        is_over = !**at || **at == '|' || **at == ')';
        char letter = (char)(is_over ? 0 : read_atom(at, &words));
        bool is_certain = !is_over && !read_quantifier(at);
        if (letter && is_certain) {
            append_bytes(&run, &letter, 1);
            continue;
        }
        if (run.length >= SHORTEST_KEYWORD)
            keep_longer(&best, LIST_OF(string_list, copy_text(run.data, run.length)));
        run.length = 0;
        if (is_certain)
            keep_longer(&best, words);
    }
    return best;
}

static string_list read_alternatives(const char **at)
{
    string_list all = {0};
    bool each_has_some = true;
    do {
        string_list words = read_sequence(at);
        each_has_some &= words.count > 0;
        PUSH_ALL(all, words);
    } while (skip(at, '|'));
    return each_has_some ? all : (string_list){0};
}

string_list keywords_of(const char *pattern)
{
    return read_alternatives(&pattern);
}

struct keyword {
    const struct keyword *next;
    size_t length, offset; /* the SHORTEST_KEYWORD letters at `offset` choose its bucket */
    size_t pattern, reach; /* a match begins at most `reach` bytes before the keyword */
    char text[];
};

struct pattern_set {
    const struct keyword *buckets[1 << BUCKET_BITS];
    size_t count;
    const char *patterns[];
};

static size_t bucket_of(const char *letters)
{
    uint32_t head;
    uint16_t tail;
    memcpy(&head, letters, sizeof head);
    memcpy(&tail, letters + sizeof head, sizeof tail);
    uint64_t caseless = (uint64_t)tail << 32 | head | 0x202020202020;
    return caseless * 0x9E3779B97F4A7C15 >> (64 - BUCKET_BITS);
}

const struct pattern_set *pattern_set_of(string_list patterns)
{
    struct pattern_set *set =
        check_allocation(calloc(1, sizeof *set + patterns.count * sizeof(char *)));
    EACH (pattern, patterns) {
        /* A pattern without repetition cannot match more than its own length. */
        size_t reach = strpbrk(pattern, "*+{") ? KEYWORD_REACH : strlen(pattern);
        EACH (word, keywords_of(pattern)) {
            size_t length = strlen(word), offset = (length - SHORTEST_KEYWORD) / 2;
            const struct keyword **bucket = &set->buckets[bucket_of(word + offset)];
            struct keyword *keyword = check_allocation(malloc(sizeof *keyword + length + 1));
            *keyword = (struct keyword){*bucket, length, offset, set->count, reach};
            memcpy(keyword->text, word, length + 1);
            *bucket = keyword;
        }
        set->patterns[set->count++] = pattern;
    }
    return set;
}

/* Adds the matches that begin near the keyword at `position`, and not in a part searched before. */
static void search_around(struct search *search, size_t position, const struct keyword *word,
                          size_t longest, match_list *matches)
{
    if (position > search->end + word->reach)
        search->end = position - word->reach;
    while (search->end <= search->last_start && find_next(search))
        if (search->end - search->start < longest)
            PUSH(*matches, NEW(struct match, word->pattern, search->start, search->end));
    if (search->end <= search->last_start)
        search->end = search->last_start + 1;
}

match_list find_all(const struct pattern_set *set, const char *text, size_t longest)
{
    struct search *searches = arena_allocate(set->count * sizeof *searches);
    match_list matches = {0};
    size_t length = strlen(text);
    for (size_t at = 0; at + SHORTEST_KEYWORD <= length; at++) {
        for (const struct keyword *word = set->buckets[bucket_of(text + at)]; word;
             word = word->next) {
            struct search *search = &searches[word->pattern];
            if (at < word->offset || at - word->offset < search->end ||
                strncasecmp(text + at - word->offset, word->text, word->length) != 0)
                continue;
            search->pattern = set->patterns[word->pattern];
            search->text = text;
            search->last_start = at + SEARCHED_AT_ONCE;
            search->length = MIN(search->last_start + longest, length);
            search_around(search, at - word->offset, word, longest, &matches);
        }
    }
    return matches;
}
