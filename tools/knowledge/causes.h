/* Every cause that a finding can have. The list is causes.def. */
#ifndef KNOWLEDGE_CAUSES_H
#define KNOWLEDGE_CAUSES_H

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
    const char *code, *meaning, *fix, *wrong_advice;
    const char *heading;  /* of the manual's section that begins here */
    bool is_machine_wide; /* one finding serves every process and library */
};

/* What may be behind a message or a status, where nothing else is known. */
struct suspects {
    enum cause causes[MOST_CAUSES_LISTED];
    const char *how_to_decide;
    bool first_is_default; /* it stands, unless something else points at another */
};

#define EACH_CAUSE(item, list)                                                                     \
    for (const enum cause *item = (list); item < (list) + MOST_CAUSES_LISTED && *item; item++)

extern const struct cause_row causes[CAUSE_COUNT];

enum cause cause_with_code(const char *code);
size_t count_suspects(const struct suspects *suspects);
bool is_suspect(const struct suspects *suspects, enum cause cause);
void add_suspect(struct suspects *suspects, enum cause cause);

#endif
