/* The fix for a Python module that is not installed. */
#pragma once

#include "model/finding.h"

/* Advises installing the audit's absent module, in a build that fits the driver, the GPU and the
 * other packages. `lead` begins the sentence. */
void advise_installing_module(struct finding *finding, const struct audit *audit, const char *lead);
