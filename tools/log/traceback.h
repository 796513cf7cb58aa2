/* Decides whether a Python exception comes from the user's own code. */
#pragma once

#include "base/text.h"

struct exception {
    const char *type, *text;
    string_list frames;    /* their "File" lines, the outermost first */
    const char *statement; /* the code that the innermost frame quotes, or NULL */
};

/* True only on evidence: the innermost frame is in the user's own file, no installed package was
 * being imported, and the error is not about importing, loading, an installed module or the GPU. */
bool is_raised_by_program(const struct exception *exception);
/* The path in a frame's "File" line, with forward slashes; or NULL. */
const char *file_of_frame(const char *frame);
