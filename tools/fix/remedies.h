/* Ends an undecided finding with things to try. */
#pragma once

#include "model/finding.h"

/* Advises each remedy that the facts leave open, the likeliest first, with the sign that it
 * applies. */
void advise_things_to_try(struct finding *finding, const struct symptom *symptom);
/* For a paste whose message names the cause: advises the exact command, if the text allows one. */
bool advise_exact_fix(struct finding *finding, const struct symptom *symptom);
/* The releases that can build for that GPU, as in "CUDA 12.8 or newer". */
const char *releases_for_gpu_text(long capability) NONNULL_RESULT;
