/* Tries a change to the variables that choose a compiler, or that a compiler reads. */
#pragma once

#include "prove/trial.h"

void try_building(struct trial *trial, enum proof_level deepest);
