/* Finds the libraries that should have had an undefined symbol or version. */
#pragma once

#include "collect/copies.h"

/* A version names its library, which then becomes the fault's. For an unversioned symbol, this
 * fills in the fault's `providers`. */
void find_providers(struct fault_context *context, struct fault *fault,
                    const struct problem *problem);
