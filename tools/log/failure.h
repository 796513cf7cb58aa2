/* Finds the error that a program's output ends with, and works out what that error is about. */
#pragma once

#include "model/snapshot.h"

#define LONGEST_READ (32UL << 10) /* bytes, at the end of an output */
#define LONGEST_LOG_LINE 2000

/* NULL if the output ends with no error. A traceback counts whatever the process did next, since
 * exit handlers run after it. Other text counts only if writing it was the process's last act. */
struct failure *last_failure_in(const char *output, bool is_last_act);
/* The lines in the last LONGEST_READ bytes that are not empty, without a launcher's prefix. */
string_list last_lines_of(const char *output);
/* The first of `topic_rows` that matches any of the lines, or NULL. */
const struct topic_row *topic_of(string_list lines);
/* True if the line has a message that healthy programs print too. */
bool is_noise(const char *line);
/* A text that is equal for two groups whose errors differ only in times and numbers. */
const char *error_signature_of(const struct process_group *group) NONNULL_RESULT;
