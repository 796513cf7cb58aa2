/* Regular expressions, by PCRE2, on bytes. */
#pragma once

#include "base/map.h"
#include "base/text.h"

struct search {
    const char *pattern; /* a constant, since it is compiled once and then known by its address */
    const char *text;
    size_t length;
    size_t start, end; /* of the last match; the next is sought from `end` */
    size_t last_start; /* no match begins after it; 0 for no limit */
    struct compiled *compiled;
};

struct search search_for(const char *pattern, const char *text);
/* Moves to the next match. Returns false if there is none, or at PCRE2's match limit, which a
 * well-written pattern never reaches. */
bool find_next(struct search *search);
/* The named captures of the pattern's latest match, as texts. */
struct map captures_of(const struct search *search);
/* One of them; NULL if that group took no part in the match. */
const char *captured(const struct search *search, const char *name);

/* NULL matches nothing. */
bool has_match(const char *text, const char *pattern);
/* What the group called `name` captured in the first match, or NULL; and in each match. */
const char *first_capture(const char *text, const char *pattern, const char *name);
string_list all_captures(const char *text, const char *pattern, const char *name);
const char *replace_matches(const char *text, const char *pattern,
                            const char *replacement) NONNULL_RESULT;
