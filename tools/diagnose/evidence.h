/* Phrases that many rules share. */
#ifndef DIAGNOSE_EVIDENCE_H
#define DIAGNOSE_EVIDENCE_H

#include "model/finding.h"

/* What was asked for, or what cuInit answered. */
void show_need(struct finding *finding, const struct symptom *symptom);
/* Selection does this for every rule, once the rule has settled what its finding covers. */
void prepend_need(struct finding *finding);
/* The file that did not meet the need, as the culprit. */
void show_provider(struct finding *finding, const struct symptom *symptom);
void show_links(struct finding *finding, const struct symptom *symptom);
void show_search(struct finding *finding, const struct symptom *symptom);
/* Each copy but `chosen`, with why it is no help. */
void show_other_copies(struct finding *finding, const struct symptom *symptom,
                       const struct library *chosen);
void show_framework_build(struct finding *finding, const struct symptom *symptom);
void show_shadowing(struct finding *finding, const struct symptom *symptom,
                    const struct library *better);
/* The log's words, and what else bears on any cause. */
void show_context(struct finding *finding);
/* Its path and version, and why that one. */
void show_tool(struct finding *finding, const char *label, const struct library *tool);

#endif
