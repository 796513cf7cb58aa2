/* Tries a change to the variables that choose a compiler, or that a compiler reads. */
#ifndef PROVE_COMPILE_H
#define PROVE_COMPILE_H

#include "model/fix.h"
#include "system/root.h"

/* Fills in the proof's outcome, level and detail. */
void try_building(struct root *root, const struct process_group *group, const struct fix *proposal,
                  enum proof_level deepest, struct proof *proof);

#endif
