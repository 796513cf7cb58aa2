/* Whether two symptoms are about the same thing, and what ties a symptom to the error. */
#pragma once

#include "model/symptom.h"

/* True if both are about one name; or, where they have none, about one requester's symbols. */
bool same_subject(const struct symptom *first, const struct symptom *other);
/* True for two names of one CUDA library, two of the driver's libraries, or one name twice. */
bool same_component(const char *left, const char *right);
/* True if both are CUDA libraries that were not found, and both or neither come with the driver. */
bool both_miss_cuda(const struct symptom *first, const struct symptom *other);
/* True if `later` is one more symbol that the same file lacks of the same library in one load. */
bool lack_symbols_of_one_library(const struct fault *first, const struct fault *later);
/* True if the run's error points to the symptom; the order of events alone does not count. */
bool is_tied_to_error(const struct symptom *symptom);
/* The symbol, version, library or tool that is missing; NULL if nothing is. */
const char *missing_name(const struct symptom *symptom);
/* True if the error names this very fault. A load may have many, but the loader reports one. */
bool is_named_by_error(const struct symptom *symptom);
/* True if a library was not found, but the process loaded another copy or version of it. */
bool has_loaded_other_copy(const struct symptom *symptom);
/* True if the symptom's known message is one that this package prints, going by its name. */
bool is_message_of_package(const struct symptom *symptom, const char *package);
