#include "base/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>

#define MATCH_LIMIT 100000           /* steps from one starting point */
#define WORTH_JIT_BYTES (32UL << 10) /* of text searched */

struct compiled {
    const char *pattern;
    pcre2_code *code;
    pcre2_match_data *match;
    pcre2_match_context *limits;
    size_t bytes_searched;
    struct compiled *next;
};

/* A cache, by the address of the pattern. It is outside the arena, which a fuzzer resets. */
static struct compiled *compiled_patterns[509];

static struct compiled *compile(const char *pattern)
{
    struct compiled **bucket = &compiled_patterns[(uintptr_t)pattern % COUNT(compiled_patterns)];
    for (struct compiled *known = *bucket; known; known = known->next)
        if (known->pattern == pattern)
            return known;
    int error;
    size_t offset;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                      PCRE2_DUPNAMES | PCRE2_USE_OFFSET_LIMIT, &error, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR reason[128];
        pcre2_get_error_message(error, reason, sizeof reason);
        fail("bad pattern, %s at offset %zu: %s", (const char *)reason, offset, pattern);
    }
    struct compiled *compiled = check_allocation(malloc(sizeof *compiled));
    pcre2_match_data *match = check_allocation(pcre2_match_data_create_from_pattern(code, NULL));
    pcre2_match_context *limits = check_allocation(pcre2_match_context_create(NULL));
    pcre2_set_match_limit(limits, MATCH_LIMIT);
    *compiled = (struct compiled){pattern, code, match, limits, .next = *bucket};
    return *bucket = compiled;
}

struct search search_for(const char *pattern, const char *text)
{
    return (struct search){pattern, text, .length = strlen(text)};
}

bool find_next(struct search *search)
{
    struct compiled *compiled = search->compiled = search->compiled ?: compile(search->pattern);
    if (compiled->bytes_searched < WORTH_JIT_BYTES &&
        (compiled->bytes_searched += search->length - search->end) >= WORTH_JIT_BYTES)
        pcre2_jit_compile(compiled->code, PCRE2_JIT_COMPLETE);
    pcre2_set_offset_limit(compiled->limits, search->last_start ? search->last_start : PCRE2_UNSET);
    if (pcre2_match(compiled->code, (PCRE2_SPTR)search->text, search->length, search->end, 0,
                    compiled->match, compiled->limits) < 0)
        return false;
    const size_t *offsets = pcre2_get_ovector_pointer(compiled->match);
    search->start = offsets[0];
    search->end = offsets[1] + (offsets[0] == offsets[1]); /* an empty match must not repeat */
    return true;
}

struct map captures_of(const struct search *search)
{
    struct map captures = {0};
    uint32_t count, entry_size;
    PCRE2_SPTR entry;
    pcre2_pattern_info(search->compiled->code, PCRE2_INFO_NAMECOUNT, &count);
    pcre2_pattern_info(search->compiled->code, PCRE2_INFO_NAMEENTRYSIZE, &entry_size);
    pcre2_pattern_info(search->compiled->code, PCRE2_INFO_NAMETABLE, &entry);
    const size_t *offsets = pcre2_get_ovector_pointer(search->compiled->match);
    for (; count--; entry += entry_size) { /* a group's number in two bytes, then its name */
        const size_t *span = offsets + 2 * (size_t)(entry[0] << 8 | entry[1]);
        if (span[0] != PCRE2_UNSET)
            map_put(&captures, (const char *)entry + 2,
                    copy_text(search->text + span[0], span[1] - span[0]));
    }
    return captures;
}

const char *captured(const struct search *search, const char *name)
{
    size_t length;
    if (pcre2_substring_length_byname(search->compiled->match, (PCRE2_SPTR)name, &length) != 0)
        return NULL;
    PCRE2_UCHAR *text = arena_allocate(++length);
    pcre2_substring_copy_byname(search->compiled->match, (PCRE2_SPTR)name, text, &length);
    return (const char *)text;
}

bool has_match(const char *text, const char *pattern)
{
    return text && pattern && find_next(&(struct search){pattern, text, .length = strlen(text)});
}

const char *first_capture(const char *text, const char *pattern, const char *name)
{
    struct search search = search_for(pattern, or_else(text, ""));
    return text && pattern && find_next(&search) ? captured(&search, name) : NULL;
}

string_list all_captures(const char *text, const char *pattern, const char *name)
{
    string_list captures = {0};
    for (struct search search = search_for(pattern, or_else(text, "")); find_next(&search);)
        PUSH(captures, or_else(captured(&search, name), ""));
    return captures;
}

const char *replace_matches(const char *text, const char *pattern, const char *replacement)
{
    struct builder result = {0};
    size_t copied = 0;
    for (struct search search = search_for(pattern, text); find_next(&search);
         copied = search.end) {
        if (!copied)
            result = (struct builder){arena_allocate(search.length + 1), 0, search.length + 1};
        append_bytes(&result, text + copied, search.start - copied);
        append(&result, replacement);
    }
    if (!copied)
        return text;
    append(&result, text + copied);
    return built(&result);
}
