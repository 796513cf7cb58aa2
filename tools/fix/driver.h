/* Advice on the driver: how to get one, and whether a forward-compatibility driver would help. */
#pragma once

#include "model/finding.h"

/* Under --driver, offers a forward-compatibility driver on disk that supports this CUDA. */
void offer_compat_driver(struct finding *finding, const char *release);
/* Under --driver, a sentence on what each forward-compatibility driver on disk would do. */
string_list compat_driver_effects(const struct snapshot *snapshot);
void advise_getting_driver(struct finding *finding);
