/* Reads a log, plain or gzipped. The path "-" is standard input. */
#pragma once

#include "base/text.h"

/* Ends the command if the log is past the size limit. */
const char *read_log(const char *path) NONNULL_RESULT;

struct attached_log {
    const char *text;  /* the earlier lines that may matter, and then the log's end */
    const char *limit; /* what was not read, or NULL */
};

/* For --log. Of a plain file past the size limit, only the end is read. */
struct attached_log read_attached_log(const char *path);
