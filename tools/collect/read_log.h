/* Reads a log, plain or gzipped. The path "-" is standard input. */
#pragma once

#include "base/text.h"

/* A log past the size limit ends the command, unless it is a plain file and `limit` is not NULL.
 * Then only its end is read, and `*limit` gets a sentence that says so. */
const char *read_log(const char *path, const char **limit) NONNULL_RESULT;
/* For --log: keeps only the earlier lines that may matter, and then the log's end. */
const char *read_attached_log(const char *path, const char **limit);
