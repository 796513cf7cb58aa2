/* Tries each proposed change before it is shown, and saves the result in the snapshot. */
#ifndef PROVE_PROVE_H
#define PROVE_PROVE_H

#include "model/finding.h"
#include "system/root.h"

/* `deepest` is PROOF_RESOLVED, which loads nothing, or PROOF_LOADED. Earlier proofs stand. */
void prove(struct root *root, struct snapshot *snapshot, enum proof_level deepest);
/* Fills the private directory that a proposal names. */
bool make_links(struct root *root, const struct fix *proposal);

#endif
