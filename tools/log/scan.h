/* Finds the known messages in a log. */
#pragma once

#include "base/map.h"
#include "knowledge/messages.h"

enum log_level { LOG_LEVEL_WARNING, LOG_LEVEL_UNMARKED, LOG_LEVEL_FATAL };

struct message_match {
    const struct message *message;
    size_t start, end;
    enum log_level level; /* the worst among all the places that have this text */
    const char *text;
    struct map captures;
};

struct scan {
    const char *lines, *flat;           /* the same text; in `flat`, line breaks are spaces */
    LIST(struct message_match) matches; /* each distinct one, in the log's order */
};

struct scan scan_log(const char *log);
/* True if the text from `start` to `end` is inside a string in the code that a traceback quotes.
 * False if the log ends first, since a message that was raised would only show further down. */
bool is_quoted_source(const char *lines, size_t start, size_t end);
/* The start of the line that has `offset`, but no more than `most_back` bytes before it. */
size_t line_start(const char *lines, size_t offset, size_t most_back);
/* Keeps the last `size_of_end` bytes of a long log, where the error is. Before them it puts the
 * earlier lines that have a known message, and `kept_line`, which may be NULL. */
const char *shorten_log(const char *log, size_t size_of_end, const char *kept_line) NONNULL_RESULT;
/* The first and the last 256 KiB, with the separator between them; or `log` itself, if it is no
 * longer than both. */
const char *ends_of_log(const char *log, const char *separator) NONNULL_RESULT;
