/* Fixes for a machine that is known only from a pasted text. Each advise_ function returns false,
 * and advises nothing, if the text has too few facts for a command. */
#pragma once

#include "model/finding.h"

/* The Python that runs the group's program, as a command. */
const char *python_of(const struct process_group *group) NONNULL_RESULT;
/* Puts the directory first on the library search path. */
struct fix *search_path_fix(const char *directory) NONNULL_RESULT;
/* Installs the missing CUDA libraries, and puts them on the search path. */
bool advise_getting_libraries(struct finding *finding, const struct symptom *symptom);
/* Puts a copy that is installed on the search path: one that the text lists, or pip's. */
bool advise_search_path(struct finding *finding, const struct symptom *symptom);
/* Replaces the package that asked for the missing library by one that asks for what is there. */
bool advise_build_for_libraries(struct finding *finding, const struct symptom *symptom);
/* Upgrades a library to the version that the message asks for. */
bool advise_version_asked_for(struct finding *finding, const struct symptom *symptom);
/* Replaces an extension by its build for the installed PyTorch. */
bool advise_matching_extension(struct finding *finding, const struct symptom *symptom);
/* Replaces the framework in the error by a build that fits the driver and the GPU. */
bool advise_framework_for_machine(struct finding *finding);
