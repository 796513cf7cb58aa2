/* Tells what a person wrote from what programs printed. */
#pragma once

#include "model/paste.h"

/* Sets `has_author`, `prose`, `output` and `output_to_error`. The text must be normalized. */
void separate_output(struct paste *paste, const char *text);
