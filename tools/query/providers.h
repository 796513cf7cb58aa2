#ifndef QUERY_PROVIDERS_H
#define QUERY_PROVIDERS_H

#include "model/snapshot.h"

/* Gives each fault that has providers the fields of the one with the strongest clue. They are
 * stored with it, for readers that do not know `providers`, and chosen anew at every reading. */
void derive_fields(struct process_group *group);

#endif
