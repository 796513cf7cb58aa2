/* Wraps text to the width of a terminal. */
#pragma once

#include "base/text.h"

#include <stdio.h>

/* Lines are 120 columns wide, unless this names a narrower terminal. 0 is for no terminal. */
void set_line_width(size_t columns);
size_t line_width(void);

/* Breaks at spaces, and a list of paths that is too wide after a colon. Later lines are indented by
 * `indent`. `lead` is our own; the text is made printable. */
const char *wrapped(const char *lead, const char *text, size_t indent) NONNULL_RESULT;
void write_wrapped(FILE *out, const char *lead, const char *text, size_t indent);
/* The indent for a word that must stay whole: less than `indent` if the word then fits. */
int indent_for(const char *word, size_t indent);
/* The text, cut at a space so that it fits in a line of which `used` columns are taken. */
const char *cut_to_fit(const char *text, size_t used) NONNULL_RESULT;
/* 0 unless the stream is a terminal. */
size_t columns_of(FILE *stream);
/* Prints "cudatrace: TEXT" on standard error, wrapped. */
void tell_user(const char *text);
