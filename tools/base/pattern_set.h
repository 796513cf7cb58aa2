/* Searches a text for many regular expressions in one pass. Each is tried only near one of its
 * keywords: literal text that a match must contain. */
#pragma once

#include "base/text.h"

#define SHORTEST_KEYWORD 6
/* A match that begins further before its keyword than this may be missed. */
#define KEYWORD_REACH 1024

/* Every match of the pattern contains one of these, ignoring case. Empty if it has no keywords. */
string_list keywords_of(const char *pattern);

struct match {
    size_t pattern, start, end;
};
typedef LIST(struct match) match_list;

/* The patterns must be constants, and each must have keywords. The set outlasts the arena. */
const struct pattern_set *pattern_set_of(string_list patterns) NONNULL_RESULT;
/* The matches that find_next() would give for each pattern, if shorter than `longest` bytes. */
match_list find_all(const struct pattern_set *set, const char *text, size_t longest);
