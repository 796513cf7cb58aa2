/* One attempt to prove one proposed change to the environment. */
#pragma once

#include "model/finding.h"
#include "system/root.h"

struct trial {
    struct root *root;
    const struct finding *finding;
    const struct fix *proposal;
    struct proof *proof; /* the result so far */
    /* For a change to LD_*: the finding's group, replayed without and with the change. */
    struct process_group *before, *after;
};

static inline void set_result(struct trial *trial, enum proof_outcome outcome,
                              enum proof_level level, const char *detail)
{
    trial->proof->outcome = outcome;
    trial->proof->level = level;
    trial->proof->detail = detail;
}
