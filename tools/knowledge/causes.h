/* Every cause that a finding can have. The list is causes.def. */
#pragma once

#include "base/text.h"

enum cause {
    NO_CAUSE, /* ends a list */
#define CAUSE(name, ...) CAUSE_##name,
#include "knowledge/causes.def"
#undef CAUSE
    CAUSE_COUNT
};

#define MOST_CAUSES_LISTED 6

struct cause_row {
    const char *code, *meaning, *fix;
    const char *wrong_advice; /* what people often try, and what does not help; may be NULL */
    const char *heading;      /* starts a section of docs/diagnoses.md at this row */
    bool is_machine_wide;     /* it gets one finding, whichever processes and libraries show it */
};

/* The causes that may be behind a message or a CUDA status, if no rule matches it. */
struct suspects {
    enum cause causes[MOST_CAUSES_LISTED];
    const char *how_to_decide; /* what the user can check to find out which it is */
    bool first_is_default; /* the first is nearly always right, so it is reported as the cause */
};

/* A table row's suspects: one cause; several, usually the first; or several, with no default. */
#define ONLY(cause) .suspects = {.causes = {CAUSE_##cause}}
#define USUALLY(how_to_decide, ...) .suspects = {{__VA_ARGS__}, how_to_decide, true}
#define ONE_OF(how_to_decide, ...) .suspects = {{__VA_ARGS__}, how_to_decide, false}

#define EACH_CAUSE(item, list)                                                                     \
    for (const enum cause *item = (list); item < (list) + MOST_CAUSES_LISTED && *item; item++)

extern const struct cause_row causes[CAUSE_COUNT];

enum cause cause_with_code(const char *code);
size_t count_suspects(const struct suspects *suspects);
bool is_suspect(const struct suspects *suspects, enum cause cause);
void add_suspect(struct suspects *suspects, enum cause cause);
