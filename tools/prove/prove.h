/* Tries the proposed changes to variables, and saves the results in the snapshot. */
#pragma once

#include "model/finding.h"
#include "system/root.h"

/* `deepest` is PROOF_RESOLVED, which loads nothing, or PROOF_LOADED. Earlier proofs stand. */
void prove(struct root *root, struct snapshot *snapshot, enum proof_level deepest);
/* Fills the private directory that a proposal names, if any. Returns NULL, or what went wrong. */
const char *make_links(struct root *root, const struct fix *proposal);
