/* Proposes changes to environment variables, the smallest first. prove/ tries them, and the plan
 * shows the first that works. */
#pragma once

#include "model/finding.h"

typedef LIST(const struct library) copy_list;

/* An empty value unsets the variable. */
struct fix *propose(struct finding *finding, const char *variable, const char *value,
                    const char *summary) NONNULL_RESULT;
/* Proposes ways to let the loader find these files, which are on no search path. */
void propose_adding_to_search(struct finding *finding, copy_list copies);
/* Proposes ways to let `better` load in place of `winner`. */
void propose_replacing(struct finding *finding, const struct library *winner,
                       const struct library *better);
void propose_preloading(struct finding *finding, const struct library *library);
/* Proposes adding to the variable a private directory, in which `name` is a link to the library. */
struct fix *propose_link(struct finding *finding, const char *variable, const char *name,
                         const struct library *library) NONNULL_RESULT;
/* Proposes taking the library out of LD_PRELOAD, or its directory out of LD_LIBRARY_PATH. NULL if
 * it came from neither. */
struct fix *propose_dropping(struct finding *finding, const struct library *library);
/* False if other users could replace the file; the finding then says why it is not offered. */
bool is_safe_to_offer(struct finding *finding, const struct library *library);
string_list variable_entries(const struct process_group *group, const char *variable);
/* Shows `better` as evidence, and proposes it in place of `winner`. It may be NULL. */
void offer_better(struct finding *finding, const struct library *winner,
                  const struct library *better);
void advise_lifting_address_limit(struct finding *finding);
