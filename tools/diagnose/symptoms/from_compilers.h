/* Gives the errors of compilers, which are child processes, to the process that ran them. */
#pragma once

#include "query/run_errors.h"

/* Moves the symptoms of compiling to the end, and into the group that has the toolchain, since the
 * fix applies to that group. */
void gather_compiler_symptoms(const struct snapshot *snapshot, const struct run_errors *errors,
                              symptom_list *symptoms);
