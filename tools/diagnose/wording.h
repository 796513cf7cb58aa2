/* Phrases that many rules share. */
#ifndef DIAGNOSE_WORDING_H
#define DIAGNOSE_WORDING_H

#include "model/finding.h"

/* "/path/libx.so  12.1.105  (package)" */
const char *library_text(const struct library *library) NONNULL_RESULT;
/* "LD_LIBRARY_PATH entry 2", "the RUNPATH of cuSPARSE" */
const char *rule_text(const char *rule, long entry, const char *requester) NONNULL_RESULT;
/* "foo(int)" or "version GLIBC_2.38" */
const char *need_text(const struct fault *fault) NONNULL_RESULT;
const char *requester_name(const struct symptom *symptom) NONNULL_RESULT;
/* "cuInit returned 100 (no device)" */
const char *driver_error_text(const struct driver_error *error) NONNULL_RESULT;

/* What was asked for, or what cuInit answered. */
void say_need(struct finding *finding, const struct symptom *symptom);
/* Selection does this for every rule, once the rule has settled what its finding covers. */
void lead_with_need(struct finding *finding);
void say_file(struct finding *finding, const char *label, const struct library *library);
/* The file that did not meet the need, as the culprit. */
void say_provider(struct finding *finding, const struct symptom *symptom);
void say_links(struct finding *finding, const struct symptom *symptom);
void say_search(struct finding *finding, const struct symptom *symptom);
/* Each copy but `chosen`, with why it is no help. */
void say_other_copies(struct finding *finding, const struct symptom *symptom,
                      const struct library *chosen);
void say_framework_build(struct finding *finding, const struct symptom *symptom);
/* Names `better`, if there is one, and proposes it in place of `winner`. */
void offer_better(struct finding *finding, const struct library *winner,
                  const struct library *better);
void say_shadowing(struct finding *finding, const struct symptom *symptom,
                   const struct library *better);
/* The log's words, and what else bears on any cause. */
void say_context(struct finding *finding);
void advise_getting_driver(struct finding *finding);
void advise_lifting_address_limit(struct finding *finding);

#endif
