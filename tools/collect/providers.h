#ifndef COLLECT_PROVIDERS_H
#define COLLECT_PROVIDERS_H

#include "collect/evidence.h"

/* Works out which library should have had a missing symbol or version, and fills in the fault's
 * name, file and nearest symbol. Leaves them NULL where the disk gives no reason to name one. */
void find_provider(struct evidence *evidence, struct fault *fault, const struct problem *problem);

#endif
