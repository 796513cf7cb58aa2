/* Whose error a Python exception is. */
#ifndef LOG_TRACEBACK_H
#define LOG_TRACEBACK_H

#include "base/text.h"

struct exception {
    const char *type, *text;
    string_list frames;    /* their "File" lines, the outermost first */
    const char *statement; /* that the innermost frame quotes; NULL if it quotes none */
};

/* True only on evidence: the innermost frame is in the user's own file, no installed package was
 * being imported, and the error is not about importing, loading, an installed module or the GPU. */
bool is_raised_by_program(const struct exception *exception);
/* Of the innermost frame. */
const char *file_raised_in(const struct exception *exception);
long line_raised_at(const struct exception *exception);

#endif
