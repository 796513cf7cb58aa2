/* Tries each proposed change before it is shown, and saves the result in the snapshot. */
#ifndef PROVE_PROVE_H
#define PROVE_PROVE_H

#include "diagnose/finding.h"

/* `deepest` is PROOF_RESOLVED, which loads nothing, or PROOF_LOADED. */
void prove(struct snapshot *snapshot, enum proof_level deepest);

#endif
