/* Questions about the file that a symptom names, and about the other copies of it on disk. */
#pragma once

#include "knowledge/build_tools.h"
#include "knowledge/frameworks.h"
#include "knowledge/libraries.h"
#include "model/symptom.h"

/* Its DT_SONAME, or its name if it has none. */
const char *soname_of(const struct library *library);
/* The file can be loaded, and is not a stub. */
bool is_real_library(const struct library *library);
/* The requested name has a slash, so the loader did not search. */
bool is_requested_by_path(const struct symptom *symptom);
/* The first suitable copy with that name, or NULL. One that another user could replace is last. */
const struct library *best_copy(const char *name, library_list copies);
/* The best of the symptom's own copies. */
const struct library *better_copy(const struct symptom *symptom);
/* For a missing symbol in a log: it is neither the driver's nor a framework's, so another version
 * of its library may have it. */
bool might_be_wrong_copy(const struct symptom *symptom);
/* The last function that the program asked the driver for came with a later CUDA release. */
bool lacks_last_lookup(const struct symptom *symptom);

/* The file is missing, or is a dangling link. */
bool is_gone(const struct library *library);
/* Two packages list the file, and not with the same hash. */
bool has_colliding_owners(const struct library *library);
/* The file's size is not the one that its package lists. */
bool differs_from_package_record(const struct library *library);
