/* Changes to the environment, the smallest first. Proving picks among them. */
#ifndef FIX_ENVIRONMENT_H
#define FIX_ENVIRONMENT_H

#include "model/finding.h"

typedef LIST(const struct library) copy_list;

/* An empty value unsets the variable. */
struct fix *propose(struct finding *finding, const char *variable, const char *value,
                    const char *summary) NONNULL_RESULT;
/* Lets the search reach files that it finds no copy of. */
void propose_adding_to_search(struct finding *finding, copy_list copies);
/* Lets `better` load in place of `winner`. */
void propose_replacing(struct finding *finding, const struct library *winner,
                       const struct library *better);
void propose_preloading(struct finding *finding, const struct library *library);
/* A private directory in which `name` is a link to the library, added to that variable. */
struct fix *propose_link(struct finding *finding, const char *variable, const char *name,
                         const struct library *library) NONNULL_RESULT;
/* Takes the library out of LD_PRELOAD, or its directory out of LD_LIBRARY_PATH; NULL if in neither.
 */
struct fix *propose_dropping(struct finding *finding, const struct library *library);
/* Says so, if it is not. */
bool is_safe_to_offer(struct finding *finding, const struct library *library);
string_list variable_entries(const struct process_group *group, const char *variable);
/* Names `better`, if there is one, and proposes it in place of `winner`. */
void offer_better(struct finding *finding, const struct library *winner,
                  const struct library *better);
void advise_lifting_address_limit(struct finding *finding);

#endif
