/* What a forward-compatibility driver on disk would do on the node that --driver describes. */
#ifndef FIX_DRIVER_H
#define FIX_DRIVER_H

#include "model/finding.h"

/* Offers one that supports that CUDA, if there is one. */
void offer_compat_driver(struct finding *finding, const char *release);
/* A sentence on each. */
string_list compat_driver_effects(const struct snapshot *snapshot);
void advise_getting_driver(struct finding *finding);

#endif
