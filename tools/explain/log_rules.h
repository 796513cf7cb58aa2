#ifndef EXPLAIN_LOG_RULES_H
#define EXPLAIN_LOG_RULES_H

#include "model/finding.h"

struct log {
    const char *text;
    const char *driver_version; /* where the log shows one */
    finding_list findings;
};

void explain_loader_messages(struct log *log);
void explain_cuda_messages(struct log *log);

/* NULL if the log has that finding already. */
struct finding *log_finding(struct log *log, const char *code, const char *library);
/* `codes` are separated by spaces. */
void list_candidates(struct finding *finding, const char *codes, const char *how_to_tell);
/* The cause's own fix. */
void advise_by_code(struct finding *finding);
/* A name or path that ends, or starts, just there. */
const char *word_before(const struct log *log, const char *end) NONNULL_RESULT;
const char *word_at(const char *start) NONNULL_RESULT;

#endif
