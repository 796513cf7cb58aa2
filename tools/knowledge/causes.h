/* Every code that a finding can have. `cudatrace explain CODE` and docs/diagnoses.md show this. */
#ifndef KNOWLEDGE_CAUSES_H
#define KNOWLEDGE_CAUSES_H

#include "base/text.h"

#include <stdio.h>

struct cause {
    const char *code, *meaning, *fix;
    const char *wrong_advice; /* may be NULL */
};

const struct cause *cause_coded(const char *code);
string_list cause_codes(void);
void describe_cause(FILE *out, const struct cause *cause);
void write_causes_page(FILE *out);

#endif
