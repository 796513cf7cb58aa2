/* Which libraries should have had a symbol, or a version. */
#ifndef COLLECT_PROVIDERS_H
#define COLLECT_PROVIDERS_H

#include "collect/faults.h"

/* A version names its library, which fills in the fault. A bare symbol gets candidates. */
void find_providers(struct evidence *evidence, struct fault *fault, const struct problem *problem);

#endif
