/* Lines that fit a terminal. */
#ifndef RENDER_WRAP_H
#define RENDER_WRAP_H

#include "base/text.h"

#include <stdio.h>

#define WIDEST_LINE 120

/* Breaks at spaces, and a list of paths that is too wide after a colon. Later lines are indented by
 * `indent`. `lead` is our own; the text is made printable. */
const char *wrapped(const char *lead, const char *text, size_t indent) NONNULL_RESULT;
void write_wrapped(FILE *out, const char *lead, const char *text, size_t indent);
/* For what must stay whole: as much of `indent` as lets it fit, or all if none does. */
int indent_for(const char *word, size_t indent);
/* Cut at a space, so that it fits behind `used` columns. */
const char *cut_to_fit(const char *text, size_t used) NONNULL_RESULT;

#endif
